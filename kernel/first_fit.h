// Bin packing for Dataset.pack. Saved positions depend on it for good: no result may ever change.
#pragma once

#include "memory.h"

namespace seqfeed {

// Puts each item, in turn, into the first bin that has room for it in every column, and returns
// the bins. `sizes` is [items, columns]. Sizes [3, 3, 1] with a capacity of 4 give [0, 1, 0].
Buffer<int64_t> first_fit(Ints sizes, Ints capacities);

}  // namespace seqfeed
