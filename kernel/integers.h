// A whole column's varints to integers.
#pragma once

#include "memory.h"

namespace seqfeed {

struct IntegerType {
  size_t size = 8;  // 1, 2, 4 or 8, and then signed.
  bool is_signed = true;
};

// The integers before the first that is malformed or does not fit.
struct Integers {
  Buffer<uint8_t> data;
  size_t count = 0;
  int64_t misfit = 0;  // The value that did not fit. Zero fits every type.
};

// `varints` must hold `count` values and end with the last of them.
Integers decode_integers(Buffer<uint8_t> varints, size_t count, IntegerType type);

}  // namespace seqfeed
