#include "sampling.h"

#include <algorithm>
#include <bit>

#include "order.h"

namespace seqfeed {
namespace {

// After this many draws have hit excluded ids, one is drawn from the others directly.
constexpr uint64_t kAttempts = 8;

uint64_t below(uint64_t random, uint64_t bound) { return __uint128_t(random) * bound >> 64; }

// The ids laid end to end, each as wide as its weight. They are numbered from 0 here.
class Line {
 public:
  explicit Line(const Population& population)
      : size_(population.high - population.low), sums_(population.sums) {
    require(0 <= population.low && population.low < population.high, "there are no ids to draw");
    require(sums_.empty() || sums_.size() == size_ + 1, "each id needs a weight");
  }
  uint64_t size() const { return size_; }
  uint64_t start(uint64_t id) const { return sums_.empty() ? id : sums_[id]; }
  uint64_t width(uint64_t id) const { return start(id + 1) - start(id); }
  uint64_t at(uint64_t point) const {
    if (sums_.empty()) return point;
    return std::upper_bound(sums_.begin() + 1, sums_.end() - 1, int64_t(point)) - sums_.begin() - 1;
  }

 private:
  uint64_t size_;
  Ints sums_;
};

// The excluded ids of one row. A few bits for each tell at once of nearly all ids that they are not.
class Excluded {
 public:
  explicit Excluded(const Population& population) : low_(population.low), high_(population.high) {}

  void reset(std::span<const Ints> parts) {
    size_t count = 0;
    for (Ints part : parts) count += part.size();
    bits_.assign(std::bit_ceil(std::max<size_t>(count, 32)), 0);
    shift_ = 58 - std::countr_zero(bits_.size());
    for (Ints part : parts)
      for (int64_t id : part) bits_[place(id) / 64] |= uint64_t(1) << place(id) % 64;
    parts_ = parts, searches_ = 0, is_sorted_ = false, sorted_.clear();
  }

  bool has(uint64_t id) {
    const int64_t given = id + low_;
    if (!(bits_[place(given) / 64] >> place(given) % 64 & 1)) [[likely]] return false;
    if (++searches_ > kPlainSearches) return std::ranges::binary_search(sorted(), id);
    return std::ranges::any_of(parts_, [&](Ints ids) { return std::ranges::find(ids, given) != ids.end(); });
  }

  const std::vector<uint64_t>& sorted() {
    if (std::exchange(is_sorted_, true)) return sorted_;
    for (Ints part : parts_)
      for (int64_t id : part)
        if (low_ <= id && id < high_) sorted_.push_back(id - low_);
    std::ranges::sort(sorted_);
    sorted_.erase(std::unique(sorted_.begin(), sorted_.end()), sorted_.end());
    return sorted_;
  }

 private:
  static constexpr size_t kPlainSearches = 16;  // More would cost more than sorting.
  size_t place(uint64_t id) const { return id * 0x9E3779B97F4A7C15 >> shift_; }

  const int64_t low_, high_;
  std::span<const Ints> parts_;
  std::vector<uint64_t> bits_, sorted_;
  size_t searches_ = 0;
  bool is_sorted_ = false;
  int shift_ = 0;
};

// Returns an id that is not excluded, or the number of ids if there is none.
uint64_t draw_one(uint64_t key, const Line& line, Excluded& excluded) {
  uint64_t left = line.start(line.size());
  for (uint64_t attempt = 0; attempt < kAttempts; ++attempt) {
    uint64_t id = line.at(below(draw(key, attempt), left));
    if (!excluded.has(id)) return id;
  }
  for (uint64_t id : excluded.sorted()) left -= line.width(id);
  if (!left) return line.size();
  uint64_t point = below(draw(key, kAttempts), left);
  for (uint64_t id : excluded.sorted()) point += line.start(id) <= point ? line.width(id) : 0;
  return line.at(point);
}

}  // namespace

Buffer<uint64_t> draw_steps(Keys keys, Rows rows) {
  require(keys.size() == rows.size(), "each row needs a key");
  Buffer<uint64_t> out;
  for (size_t row = 0; row < rows.size(); ++row) {
    size_t count = rows[row].size();
    uint64_t* at = out.extend(count);
    for (size_t step = 0; step < count; ++step) at[step] = draw(keys[row], step);
  }
  return out;
}

Negatives draw_negatives(Keys keys, Rows rows, const std::vector<IdRows>& excluded,
                         const Population& population) {
  require(keys.size() == rows.size(), "each row needs a key");
  Line line(population);
  Negatives out;
  Excluded taken(population);
  std::vector<Ints> parts(excluded.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    size_t count = rows[row].size();
    if (!count) continue;
    for (size_t i = 0; i < excluded.size(); ++i) {
      Range range = excluded[i].rows[row];
      parts[i] = excluded[i].ids.subspan(range.begin, range.size());
    }
    taken.reset(parts);
    int64_t* at = out.ids.extend(count);
    for (size_t step = 0; step < count; ++step) {
      uint64_t id = draw_one(draw(keys[row], step), line, taken);
      if (id >= line.size()) return {{}, int64_t(row)};
      at[step] = population.low + id;
    }
  }
  return out;
}

}  // namespace seqfeed
