// Serialized Examples and SequenceExamples to columns.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "integers.h"
#include "keys.h"

namespace seqfeed {

enum class Layout { kFixed, kSteps, kVaryingSteps };

struct Request {
  std::string key;
  Kind kind;
  Layout layout;
  size_t unit;  // Values in a record, in a step, or in one item of a varying step.
  bool in_context, in_lists;
  bool required;
  std::optional<std::vector<std::string>> fallback;  // Strings, or one run of raw numbers.
  IntegerType integer;
};

// One buffer holds numbers of either kind, or the bytes of strings.
struct Column {
  Buffer<uint8_t> data;
  Buffer<int64_t> strings, steps, rows;  // Offsets, each present where the layout has it.
  size_t integers = 0;                   // They stay varints until all the records are read.
};

enum class Fault {
  kNone, kMalformed, kForeign, kMissing, kKind, kCount, kBothParts, kNotAList, kMisfit
};

struct Failure {
  Fault fault = Fault::kNone;
  int64_t request = -1, step = -1;
  int64_t found = 0;  // The kind, the count or the value.
};

// Columns may hold a part of the failed record after their `count` good ones.
struct Decoded {
  std::vector<Column> columns;
  size_t count = 0;
  size_t bytes = 0;  // Of all the records that were given.
  Failure failure;
  std::vector<std::pair<std::string, size_t>> strangers;  // Other keys, and a record with each.
};

class Decoder {
 public:
  // `watch` reports keys that were not requested. `as_tensorflow` refuses an empty list of the
  // wrong kind, and takes any well-formed message for an Example.
  Decoder(std::vector<Request> requests, bool watch, bool as_tensorflow);
  Decoded decode(std::span<const Texts> pieces) const;
  const std::vector<Request>& requests() const { return requests_; }

 private:
  class Pass;
  void finish_integers(size_t index, Decoded& out) const;

  std::vector<Request> requests_;
  std::vector<int> key_ids_;
  Keys keys_;
  bool watch_, as_tensorflow_, with_lists_;
  // Each column's bytes and strings per KB of the latest input, to size the next buffers.
  std::unique_ptr<std::atomic<size_t>[]> densities_;
};

}  // namespace seqfeed
