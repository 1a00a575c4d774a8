// Copying chosen rows.
#pragma once

#include <vector>

#include "memory.h"

namespace seqfeed {

struct Gathered {
  Bytes data;
  Rows rows;  // In values of `unit` bytes.
};

// Lays the rows of all parts end to end.
Divided<uint8_t> gather(const std::vector<Gathered>& parts, size_t unit);

// The position of every value of the rows: [2, 4), [0, 1) -> [2, 3, 0].
Divided<int64_t> value_positions(const Rows& rows);

}  // namespace seqfeed
