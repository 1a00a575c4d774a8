// Ragged rows to rectangles, many batches at a time.
#pragma once

#include <optional>
#include <vector>

#include "memory.h"

namespace seqfeed {

struct Padding {
  std::optional<size_t> max_length;  // Longer rows are cut.
  std::vector<size_t> widths;        // If any, the first that fits; a row beyond all is refused.
  size_t multiple = 1;
  bool keep_last = false, left = false;
};

struct Unpadded {
  Bytes data;
  std::optional<Rows> strings;  // Over `data`; absent for numbers.
  size_t unit;                  // Numbers or strings in a step.
  Rows rows;                    // In steps.
  Bytes fill;                   // One number or one string.
  Padding padding;
};

// Numbers are padded at once. Strings are only measured, and `pad_strings` does the rest if asked.
struct Rectangle {
  size_t width = 0;
  Buffer<int64_t> lengths;
  Buffer<uint8_t> numbers;
  Buffer<int64_t> spans;  // The first step that each row keeps, and then the end of each.
  size_t text_bytes = 0;  // With the fill.
};

enum class Refusal { kNone, kRowTooLong, kTooLarge };

// Has the batches before the first that was refused.
struct PaddedColumn {
  std::vector<Rectangle> batches;
  Buffer<int64_t> tally;  // Real steps, cells and truncated rows before each batch, and after all.
  Refusal refusal = Refusal::kNone;
  Buffer<int64_t> refused_lengths;
};

PaddedColumn pad(const Unpadded& column, const Rows& batches, size_t max_bytes);

// `column.rows` are the spans of a Rectangle, and of its padding only the side counts.
Divided<uint8_t> pad_strings(const Unpadded& column, size_t width);

// For each row, `width` bytes that are 1 on its real steps.
Buffer<uint8_t> mask(Ints lengths, size_t width, bool left);

}  // namespace seqfeed
