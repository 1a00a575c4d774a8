// Random numbers for the steps of rows, as a pure function of each row's key.
#pragma once

#include <vector>

#include "memory.h"

namespace seqfeed {

using Keys = std::span<const uint64_t>;

// One number for each step of each row.
Buffer<uint64_t> draw_steps(Keys keys, Rows rows);

// Ids in [low, high). `sums` is empty, or for each id and for `high` the weight of those before it.
struct Population {
  int64_t low, high;
  Ints sums;
};

struct IdRows {
  Ints ids;
  Rows rows;
};

struct Negatives {
  Buffer<int64_t> ids;
  int64_t exhausted_row = -1;  // The first row for which no id is left.
};

// One id for each step of each row, which is in none of that row's `excluded`.
Negatives draw_negatives(Keys keys, Rows rows, const std::vector<IdRows>& excluded,
                         const Population& population);

}  // namespace seqfeed
