// The fields of CSV records as TensorFlow divides them, and the numbers that texts spell.
#pragma once

#include "memory.h"

namespace seqfeed {

struct Fields {
  Divided<uint8_t> texts;   // Without their quotes.
  Buffer<int64_t> offsets;  // By record.
};

// Stops before the first record in which a quote or a line break is out of place. Line breaks
// before a field are left out if there are `quotes`. An empty record has no fields.
Fields split_fields(const Texts& records, uint8_t delimiter, bool quotes);

template <class T>
struct Numbers {
  Buffer<T> values;
  Buffer<int64_t> unread;  // The texts that are not plain decimal numbers. Their values are 0.
};

// For int64_t and double.
template <class T>
Numbers<T> read_numbers(const Texts& texts);

}  // namespace seqfeed
