// Copying short rows without a branch on their length, which the processor would mispredict.
#pragma once

#include "support.h"

namespace seqfeed {

using Lane [[gnu::vector_size(32)]] = uint8_t;

// Rows are written this many bytes at a time. What goes beyond one is overwritten by the next.
constexpr size_t kStride = 4 * sizeof(Lane);

// Copies the first `size` bytes of `from`, and may write 2 * kStride more.
[[gnu::always_inline]] inline void copy_over(uint8_t* at, Bytes from, size_t size) {
  if (size > 8 * kStride || from.size() - size < 2 * kStride) return copy(at, from.data(), size);
  size_t done = 0;
  do {
    for (size_t i = 0; i < 2 * kStride; i += sizeof(Lane)) {
      Lane lane;
      std::memcpy(&lane, from.data() + done + i, sizeof lane);
      std::memcpy(at + done + i, &lane, sizeof lane);
    }
  } while ((done += 2 * kStride) < size);
}

}  // namespace seqfeed
