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

// The excluded ids of one row. A filter tells at once of nearly all ids that they are not.
class Excluded {
 public:
  explicit Excluded(const Population& population) : low_(population.low), high_(population.high) {}

  void reset(std::span<const Ints> parts) {
    size_t count = 0;
    for (Ints part : parts) count += part.size();
    if (count > marks_.size() / kMarksForId || !++mark_)
      marks_.assign(std::bit_ceil(std::max<size_t>(count, 256)) * kMarksForId, 0), mark_ = 1;
    const Filter filter = this->filter();
    for (Ints part : parts)
      for (int64_t id : part) filter.of(id) = filter.mark;
    parts_ = parts, searches_ = 0, is_sorted_ = false, sorted_.clear();
  }

  // An id whose place lacks the row's own mark is not excluded. Earlier rows' marks need no clearing.
  struct Filter {
    uint8_t* marks;
    int shift;
    uint8_t mark;
    uint8_t& of(uint64_t id) const { return marks[id * 0x9E3779B97F4A7C15 >> shift]; }
    bool may_have(uint64_t id) const { return of(id) == mark; }
  };
  Filter filter() { return {marks_.data(), 64 - std::countr_zero(marks_.size()), mark_}; }

  bool has(uint64_t id) {
    const int64_t given = id + low_;
    if (!filter().may_have(given)) return false;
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
  static constexpr size_t kMarksForId = 32;

  const int64_t low_, high_;
  std::span<const Ints> parts_;
  std::vector<uint8_t> marks_;
  std::vector<uint64_t> sorted_;
  size_t searches_ = 0;
  bool is_sorted_ = false;
  uint8_t mark_ = UINT8_MAX;
};

// Returns an id that is not excluded, or the number of ids if there is none.
[[gnu::noinline]] uint64_t draw_one(uint64_t key, const Line& line, Excluded& excluded) {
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
  const Line line(population);
  const uint64_t total = line.start(line.size()), low = population.low;
  std::vector<uint64_t> salts;  // Of the steps, which are the same in every row.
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
    while (salts.size() < count) salts.push_back(salt_of(salts.size()));
    const Excluded::Filter filter = taken.filter();
    const uint64_t row_key = keys[row];
    for (uint64_t salt : std::span(salts).first(count)) {
      const uint64_t key = scramble(row_key ^ salt);
      uint64_t id = line.at(below(draw(key, 0), total));  // The first attempt nearly always holds.
      if (filter.may_have(low + id) && (id = draw_one(key, line, taken)) >= line.size()) [[unlikely]]
        return {{}, int64_t(row)};
      *at++ = low + id;
    }
  }
  return out;
}

}  // namespace seqfeed
