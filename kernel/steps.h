// Loops along the steps of each row. A position counts within the values of all rows.
#pragma once

#include <optional>
#include <vector>

#include "memory.h"

namespace seqfeed {

// One number for all rows, or one for each.
class PerRow {
 public:
  explicit PerRow(int64_t all) : all_(all) {}
  explicit PerRow(Ints each) : each_(each) {}
  int64_t operator[](size_t row) const {
    if (!each_) return all_;
    require(row < each_->size(), "each row needs a number");
    return (*each_)[row];
  }

 private:
  int64_t all_ = 0;
  std::optional<Ints> each_;
};

using Pair = std::pair<Buffer<int64_t>, Buffer<int64_t>>;

// The position at which Python's slice of each row starts, and its length.
Pair slice_spans(const Rows& rows, PerRow start, PerRow stop, int64_t step);

// Runs of numbers, end to end: starts [5, 1], lengths [3, 2], step -1 -> [5, 4, 3, 1, 0].
Divided<int64_t> spans(PerRow starts, Ints lengths, PerRow step);

// The positions at which `mask` is not zero, by row.
Divided<int64_t> true_positions(const Rows& rows, Bytes mask);

struct Located {
  Buffer<int64_t> positions;  // -1 for an index outside its row.
  int64_t first_outside = -1;
};

// The positions of Python indices into each row. `groups` says which indices belong to which row;
// without it each row has one.
Located locate_steps(const Rows& rows, PerRow indices, const std::optional<Rows>& groups);

// The starts and ends that visit row 0 of each part, then row 1, in the parts' values end to end.
Pair interleave(const std::vector<Ints>& offsets);

// The running sums of each row, whose steps have `width` values.
template <class T>
Buffer<T> running_sums(const Rows& rows, std::span<const T> values, size_t width);

// The indices that sort each row, for each of a step's `width` values. Ties keep their order, and
// NaN comes last.
template <class T>
Buffer<int64_t> sort_order(const Rows& rows, std::span<const T> values, size_t width);

}  // namespace seqfeed
