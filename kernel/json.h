// Records as JSON Lines, each by what it holds itself. docs/command-line.md has the format.
#pragma once

#include "entries.h"

namespace seqfeed {

// A context feature whose key is among `scalars` is written without brackets if it has one value.
Divided<uint8_t> json_lines(const Texts& records, const Keys& scalars);

}  // namespace seqfeed
