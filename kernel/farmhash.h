// FarmHash's Fingerprint64, which TensorFlow uses to put strings into buckets.
#pragma once

#include "memory.h"

namespace seqfeed {

Buffer<uint64_t> fingerprint_texts(const Texts& texts);

// An integer is hashed as its decimal text.
Buffer<uint64_t> fingerprint_integers(Ints integers);

}  // namespace seqfeed
