// One batch from its records or its columns in one go, so that its bytes stay in the processor's cache.
#pragma once

#include "decode.h"
#include "locate.h"
#include "pad.h"

namespace seqfeed {

// What is the same for all the batches of a pass.
struct BatchPlan {
  struct Padded {
    std::string fill;
    Padding padding;
  };
  const Decoder* decoder;                     // Null if the rows come as columns.
  std::vector<std::optional<Padded>> padded;  // For each column.
};

// Records that are still to be read and checked.
struct StoredRecords {
  const Locator* locator;
  const std::vector<LocalFile>* files;
  MappedFiles* maps;
  Ints numbers;
};

struct Batch {
  size_t rows = 0;
  size_t bytes = 0;  // Of its records and its padded numbers.
  std::vector<Column> columns;
  std::vector<PaddedColumn> padded;  // With one batch each where the plan pads.
};

struct BatchJob {
  const BatchPlan* plan;
  std::vector<Texts> held;  // The records, unless they are `stored`.
  std::optional<StoredRecords> stored;
  Rows batches;
  size_t max_bytes;  // Of one padded column.
  std::vector<std::optional<Unpadded>> columns;  // Without a decoder, those that are padded.

  // Gives nothing if anything is amiss. The caller then runs the steps apart, which say what it is.
  std::optional<Batch> make(size_t number) const noexcept;
};

}  // namespace seqfeed
