#include "table.h"

#include <functional>
#include <random>
#include <string_view>

namespace seqfeed {
namespace {

// Numbers never depend on it; it only keeps any fixed set of keys from always colliding.
const uint64_t kSeed = uint64_t(std::random_device{}()) << 32 | std::random_device{}();

// A large table misses the cache on every key, so a group's slots are asked for before any is read.
constexpr size_t kGroup = 32;

uint64_t fold(uint64_t value) {
  auto wide = __uint128_t(value) * 0x9E3779B97F4A7C15;
  return uint64_t(wide) ^ uint64_t(wide >> 64);
}

}  // namespace

inline Table::Slot Table::summarize(Bytes key) {
  const uint8_t* at = key.data();
  size_t size = key.size();
  if (size > 8) {
    std::string_view text(reinterpret_cast<const char*>(at), size);
    return {std::hash<std::string_view>{}(text), kLong};
  }
  uint64_t word = 0;  // The reads overlap, and between them cover every byte.
  if (size >= 4)
    word = load<uint32_t>(at) | uint64_t(load<uint32_t>(at + size - 4)) << 32;
  else if (size)
    word = at[0] | at[size / 2] << 8 | at[size - 1] << 16;
  return {word, uint32_t(size)};
}

inline size_t Table::home(const Slot& summary) const {
  return fold(fold(summary.word ^ kSeed) + summary.size) & (slots_.size() - 1);
}

// Returns the key's slot, or the free one where it belongs, searching from its home `at`.
inline size_t Table::position(Bytes key, const Slot& summary, size_t at) const {
  for (;; at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.number == kFree) return at;
    if (slot.word != summary.word || slot.size != summary.size) continue;
    if (slot.size != kLong) return at;
    size_t begin = ends_[slot.number], size = ends_[slot.number + 1] - begin;
    if (size == key.size() && !std::memcmp(&long_keys_[begin], key.data(), size)) return at;
  }
}

void Table::grow() {
  std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  for (const Slot& slot : old) {
    if (slot.number == kFree) continue;
    size_t at = home(slot);
    while (slots_[at].number != kFree) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

Buffer<int64_t> Table::add(const TableKeys& keys) {
  Buffer<int64_t> numbers(keys.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    size_t count = ends_.size() - 1;
    // A second probe costs a mispredicted branch, so a table stays sparse while that is cheap.
    if ((slots_.size() < (1 << 17) ? 4 : 2) * count >= slots_.size()) grow();
    Bytes key = keys[i];
    Slot summary = summarize(key);
    Slot& slot = slots_[position(key, summary, home(summary))];
    if (slot.number == kFree) {
      require(count < kFree, "a table holds at most 2**32 - 1 keys");
      if (summary.size == kLong) long_keys_.insert(long_keys_.end(), key.begin(), key.end());
      ends_.push_back(long_keys_.size());
      slot = {summary.word, summary.size, uint32_t(count)};
    }
    numbers[i] = slot.number;
  }
  return numbers;
}

Buffer<int64_t> Table::find_integers(Bytes keys) const {
  Buffer<int64_t> numbers(keys.size() / 8);
  size_t homes[kGroup];
  auto summary = [&](size_t i) { return Slot{load<uint64_t>(&keys[8 * i]), 8}; };
  for (size_t first = 0; first < numbers.size(); first += kGroup) {
    size_t count = std::min(kGroup, numbers.size() - first);
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(&slots_[homes[i] = home(summary(first + i))]);
    for (size_t i = 0; i < count; ++i) {
      const Slot wanted = summary(first + i), *slot = &slots_[homes[i]];
      // One branch for both likely outcomes, since nothing predicts which keys are unknown.
      uint64_t differs = (slot->word ^ wanted.word) | (slot->size ^ wanted.size);
      if (std::min<uint64_t>(differs, slot->number ^ kFree)) [[unlikely]]
        slot = &slots_[position({}, wanted, homes[i])];
      numbers[first + i] = int64_t(uint32_t(slot->number + 1)) - 1;  // kFree becomes -1.
    }
  }
  return numbers;
}

Buffer<int64_t> Table::find(const TableKeys& keys) const {
  if (!keys.rows) return find_integers(keys.data);
  Buffer<int64_t> numbers(keys.size());
  Bytes group[kGroup];
  Slot summaries[kGroup];
  size_t homes[kGroup];
  for (size_t first = 0; first < numbers.size(); first += kGroup) {
    size_t count = std::min(kGroup, numbers.size() - first);
    for (size_t i = 0; i < count; ++i) {
      summaries[i] = summarize(group[i] = keys[first + i]);
      __builtin_prefetch(&slots_[homes[i] = home(summaries[i])]);
    }
    for (size_t i = 0; i < count && !long_keys_.empty(); ++i)
      if (uint32_t number = slots_[homes[i]].number; number != kFree)
        __builtin_prefetch(long_keys_.data() + ends_[number]);
    for (size_t i = 0; i < count; ++i) {
      uint32_t number = slots_[position(group[i], summaries[i], homes[i])].number;
      numbers[first + i] = number == kFree ? -1 : int64_t(number);
    }
  }
  return numbers;
}

}  // namespace seqfeed
