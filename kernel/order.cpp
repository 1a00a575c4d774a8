#include "order.h"

#include <charconv>
#include <optional>
#include <string_view>

namespace seqfeed {
namespace {

uint64_t slot_at(uint64_t key, uint64_t slots, uint64_t step) {
  return __uint128_t(draw(key, step)) * slots >> 64;
}

// A Feistel network over the numbers of `bits` bits.
class Feistel {
 public:
  // For so many `uses`, it may pay to work out each round's function beforehand.
  Feistel(uint64_t key, int bits, size_t uses)
      : low_bits_(bits / 2), low_mask_(mask(bits / 2)), high_mask_(mask(bits - bits / 2)) {
    for (size_t round = 0; round < kRounds; ++round) keys_[round] = draw(key, round);
    if (high_mask_ >= std::min(uses / 4, kLargestTable)) return;
    for (uint64_t half = 0; half <= high_mask_; ++half)
      for (uint64_t round_key : keys_) table_.push(scramble(half ^ round_key));
  }

  uint64_t operator()(uint64_t value) const {
    if (table_.size())
      return run(value, [&](uint64_t half, size_t round) { return table_[half * kRounds + round]; });
    return run(value, [&](uint64_t half, size_t round) { return scramble(half ^ keys_[round]); });
  }

 private:
  static constexpr size_t kRounds = 6, kLargestTable = 1 << 12;

  uint64_t run(uint64_t value, auto mix) const {
    uint64_t low = value & low_mask_, high = value >> low_bits_;
    for (size_t round = 0; round < kRounds; round += 2) {
      high = (high + mix(low, round)) & high_mask_;
      low = (low + mix(high, round + 1)) & low_mask_;
    }
    return high << low_bits_ | low;
  }

  static uint64_t mask(int bits) { return (uint64_t(1) << bits) - 1; }
  int low_bits_;
  uint64_t low_mask_, high_mask_, keys_[kRounds];
  Buffer<uint16_t> table_;  // Only the low bits count.
};

uint64_t hash_of(uint64_t key, Bytes string) {
  uint64_t hash = draw(key, string.size());
  for (size_t at = 0; at < string.size(); at += 8) {
    uint64_t word = 0;
    copy(&word, &string[at], std::min<size_t>(8, string.size() - at));
    hash = draw(hash, word);
  }
  return hash;
}

// The integer that a string spells without leading zeros, in two's complement.
std::optional<uint64_t> integer_of(Bytes string) {
  std::string_view text(reinterpret_cast<const char*>(string.data()), string.size());
  if (text.ends_with(".0")) text.remove_suffix(2);
  bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  if (text.empty() || (text[0] == '0' && text.size() > 1)) return {};
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return negative ? 0 - value : value;
}

}  // namespace

Buffer<uint64_t> draw_each(uint64_t key, Ints counters) {
  Buffer<uint64_t> out(counters.size());
  for (size_t i = 0; i < counters.size(); ++i) out[i] = draw(key, counters[i]);
  return out;
}

Buffer<uint64_t> hash_each(uint64_t key, const Texts& strings) {
  Buffer<uint64_t> out(strings.size());
  for (size_t i = 0; i < strings.size(); ++i) out[i] = hash_of(key, strings[i]);
  return out;
}

Buffer<uint64_t> hash_texts(uint64_t key, const Texts& strings) {
  Buffer<uint64_t> out(strings.size());
  for (size_t i = 0; i < strings.size(); ++i) {
    Bytes string = strings[i];
    std::optional<uint64_t> integer = integer_of(string);
    out[i] = integer ? draw(key, *integer) : string.empty() ? 0 : hash_of(key, string);
  }
  return out;
}

Buffer<uint64_t> fold_hashes(std::span<const uint64_t> hashes, Rows rows) {
  Buffer<uint64_t> out(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    auto [begin, end] = rows[row];
    uint64_t sum = 0;
    for (size_t at = begin; at < end; ++at) sum += hashes[at] ? draw(hashes[at], at - begin) : 0;
    out[row] = sum;
  }
  return out;
}

Buffer<int64_t> permute(uint64_t key, uint64_t size, Ints positions) {
  require(size <= INT64_MAX, "too many elements");
  // Narrow networks favour some orders, so there are never fewer than 10 bits.
  Feistel network(key, std::max<int>(10, std::bit_width(size - (size > 0))), positions.size());
  Buffer<int64_t> out(positions.size());
  Buffer<size_t> outside(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    out[i] = positions[i], outside[i] = i;
    require(uint64_t(out[i]) < size, "a position is out of range");
  }
  // A value that lands outside the range goes through again. Sweeping all of them together keeps
  // the multiplier busy, where following one at a time would wait for each result.
  for (size_t left = positions.size(), kept = 0; left; left = std::exchange(kept, 0)) {
    for (size_t k = 0; k < left; ++k) {
      size_t i = outside[k];
      out[i] = network(out[i]);
      outside[kept] = i;
      kept += uint64_t(out[i]) >= size;
    }
  }
  return out;
}

Buffer<int64_t> choose_slots(uint64_t key, uint64_t slots, uint64_t first_step, size_t count) {
  Buffer<int64_t> out(count);
  for (size_t i = 0; i < count; ++i) out[i] = slot_at(key, slots, first_step + i);
  return out;
}

Buffer<int64_t> exchange(std::span<int64_t> held, Ints slots, int64_t first_input) {
  Buffer<int64_t> out(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    size_t slot = slots[i];
    require(slot < held.size(), "a slot is out of range");
    out[i] = std::exchange(held[slot], int64_t(uint64_t(first_input) + i));
  }
  return out;
}

Buffer<int64_t> held_before(uint64_t key, uint64_t slots, uint64_t step) {
  Buffer<int64_t> held(slots);
  for (size_t slot = 0; slot < slots; ++slot) held[slot] = slot;
  for (size_t untouched = slots; untouched && step--;) {
    int64_t& input = held[slot_at(key, slots, step)];
    if (uint64_t(input) < slots) input = slots + step, --untouched;
  }
  return held;
}

}  // namespace seqfeed
