// Padding options as Python gives them.
#pragma once

#include "bind.h"
#include "pad.h"

namespace seqfeed {

using PaddingTuple = std::tuple<std::optional<size_t>, std::vector<size_t>, size_t, bool, bool>;

inline Padding padding_of(const PaddingTuple& options) {
  const auto& [max_length, widths, multiple, keep_last, left] = options;
  return {max_length, widths, multiple, keep_last, left};
}

inline size_t size_of(const std::vector<size_t>& shape) {
  size_t count = 1;
  for (size_t size : shape) count = product(count, size);
  return count;
}

}  // namespace seqfeed
