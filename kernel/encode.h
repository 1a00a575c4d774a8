// Columns to serialized Examples and SequenceExamples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "example.h"
#include "memory.h"

namespace seqfeed {

// In `present`, 0 leaves the key out, and this writes a Feature that has no kind.
constexpr uint8_t kBare = 2;

struct Source {
  std::string key;
  Kind kind;
  Bytes data;
  Rows strings;               // Over `data`, for kBytes.
  Rows features;              // Over the values: one for each row or, in a list, each step.
  std::optional<Rows> steps;  // Over `features`; present for a feature list.
  Bytes present;              // A flag for each row, or empty if all rows have the key.
  // If given, the only records that the source has rows for, rising. Its row i is record only[i]'s.
  std::optional<Ints> only;
};

// Writes the entries in the order of `sources`, as protobuf itself would write them.
Divided<uint8_t> encode(const std::vector<Source>& sources, size_t rows, bool sequence_example);

}  // namespace seqfeed
