#include "first_fit.h"

#include <algorithm>
#include <vector>

namespace seqfeed {
namespace {

// A binary tree over the bins, in which a node has the most room of any bin below it, by column.
// One more column has a bin's least room. Without it, bins that are each full in another column
// would together look empty, and every search would visit them all.
class Bins {
 public:
  Bins(size_t count, const std::vector<int64_t>& empty)
      : leaves_(std::bit_ceil(count)), width_(empty.size()), room_(product(2 * leaves_, width_)) {
    for (size_t i = 0; i < room_.size(); ++i) room_[i] = empty[i % width_];
  }

  size_t add(const std::vector<int64_t>& item) {
    size_t leaf = find(1, item);
    require(leaf != 0, "an item is larger than a bin");
    int64_t* room = at(leaf);
    for (size_t c = 0; c + 1 < width_; ++c) room[c] -= item[c];
    room[width_ - 1] = *std::min_element(room, room + width_ - 1);
    for (size_t node = leaf / 2; node; node /= 2)
      for (size_t c = 0; c < width_; ++c) at(node)[c] = std::max(at(2 * node)[c], at(2 * node + 1)[c]);
    return leaf - leaves_;
  }

 private:
  int64_t* at(size_t node) { return &room_[node * width_]; }

  // The first leaf below `node` that has room, or 0.
  size_t find(size_t node, const std::vector<int64_t>& item) {
    for (size_t c = 0; c < width_; ++c)
      if (at(node)[c] < item[c]) return 0;
    if (node >= leaves_) return node;
    size_t left = find(2 * node, item);
    return left ? left : find(2 * node + 1, item);
  }

  size_t leaves_, width_;
  std::vector<int64_t> room_;
};

std::vector<int64_t>& with_least(Ints values, std::vector<int64_t>& out) {
  out.assign(values.begin(), values.end());
  out.push_back(std::ranges::min(out));
  require(out.back() >= 0, "a size is negative");
  return out;
}

}  // namespace

Buffer<int64_t> first_fit(Ints sizes, Ints capacities) {
  size_t columns = capacities.size();
  require(columns && sizes.size() % columns == 0, "each item needs a size for each column");
  Buffer<int64_t> out(sizes.size() / columns);
  std::vector<int64_t> item;
  Bins bins(out.size(), with_least(capacities, item));
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = bins.add(with_least(sizes.subspan(i * columns, columns), item));
  return out;
}

}  // namespace seqfeed
