#include "pad.h"

#include "cpu.h"
#include "lanes.h"

namespace seqfeed {
namespace {

bool is_one_byte(Bytes pattern) {
  return std::ranges::all_of(pattern, [&](uint8_t byte) { return byte == pattern[0]; });
}

// Repeats `pattern` over `size` bytes, a whole number of times.
void tile(uint8_t* at, size_t size, Bytes pattern) {
  if (!size) return;
  if (is_one_byte(pattern)) return void(std::memset(at, pattern[0], size));
  copy(at, pattern.data(), pattern.size());
  for (size_t done = pattern.size(); done < size; done *= 2)
    copy(at + done, at, std::min(done, size - done));
}

// `pattern` must look the same from `at` as from any multiple of its size.
[[gnu::always_inline]] inline void fill_over(uint8_t* at, size_t size, const Lane& pattern) {
  uint8_t* end = at + size;
  std::memcpy(at, &pattern, sizeof(Lane));
  at += sizeof(Lane) - reinterpret_cast<uintptr_t>(at) % sizeof(Lane);
  for (; at < end; at += kStride)
    for (size_t i = 0; i < kStride; i += sizeof(Lane)) std::memcpy(at + i, &pattern, sizeof(Lane));
}

// Many rows are cleared at once, which the processor does without first fetching their memory.
constexpr size_t kClearedBytes = 256 << 10;

// `real` counts the steps of all the rows.
Buffer<uint8_t> pad_numbers(const Unpadded& column, std::span<const Range> rows, size_t width,
                            size_t real) {
  const size_t step = column.unit * column.fill.size(), stride = width * step;
  Buffer<uint8_t> out;
  uint8_t* first = out.room(rows.size() * stride + 2 * kStride);
  out.commit(rows.size() * stride);
  if (stride && 2 * real < rows.size() * width && is_one_byte(column.fill)) {
    for (uint8_t *at = first, *clear = first; Range row : rows) {
      if (at == clear) {
        clear += std::min((kClearedBytes / stride + 1) * stride, out.size() - (at - first));
        std::memset(at, column.fill[0], clear - at);
      }
      const size_t size = row.size() * step;
      copy(column.padding.left ? at + stride - size : at, column.data.data() + row.begin * step, size);
      at += stride;
    }
    return out;
  }
  run_fastest([&] {
    const bool left = column.padding.left, regular = sizeof(Lane) % column.fill.size() == 0;
    const Bytes data = column.data, fill = column.fill;
    Lane pattern;
    for (size_t i = 0; i < sizeof(Lane); ++i) pattern[i] = fill[i % fill.size()];
    auto put_fill = [&](uint8_t* at, size_t size) {
      regular ? fill_over(at, size, pattern) : tile(at, size, fill);
    };
    uint8_t* at = first;
    for (Range row : rows) {
      const size_t size = row.size() * step, missing = stride - size;
      if (left) put_fill(at, missing);
      copy_over(left ? at + missing : at, data.subspan(row.begin * step), size);
      if (!left) put_fill(at + size, missing);
      at += stride;
    }
  });
  return out;
}

// Writes `count` offsets that rise from `start` by `step`, and up to kRampSlack more.
constexpr size_t kRampSlack = 8;
void ramp(int64_t* out, size_t count, uint64_t start, uint64_t step) {
  using Pair [[gnu::vector_size(16)]] = uint64_t;
  Pair a = {start + step, start + 2 * step}, b = a + 2 * step, c = a + 4 * step, d = a + 6 * step;
  for (int64_t* end = out + count; out < end; out += 8) {
    std::memcpy(out, &a, 16), std::memcpy(out + 2, &b, 16);
    std::memcpy(out + 4, &c, 16), std::memcpy(out + 6, &d, 16);
    a += 8 * step, b += 8 * step, c += 8 * step, d += 8 * step;
  }
}

Range text_of(const Unpadded& column, Range row) {
  if (!row.size() || !column.unit) return {0, 0};
  const Rows& strings = *column.strings;
  Range all{strings[row.begin * column.unit].begin, strings[row.end * column.unit - 1].end};
  require(all.begin <= all.end, "offsets must not decrease");
  return all;
}

size_t text_bytes(const Unpadded& column, std::span<const Range> rows, size_t width) {
  size_t total = 0;
  for (Range row : rows)
    total += text_of(column, row).size() + (width - row.size()) * column.unit * column.fill.size();
  return total;
}

Buffer<int64_t> spans_of(std::span<const Range> rows) {
  Buffer<int64_t> spans(2 * rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    spans[i] = rows[i].begin, spans[rows.size() + i] = rows[i].end;
  return spans;
}

std::optional<size_t> width_for(size_t longest, const Padding& padding) {
  if (padding.widths.empty())
    return product((longest + padding.multiple - 1) / padding.multiple, padding.multiple);
  auto found = std::lower_bound(padding.widths.begin(), padding.widths.end(), longest);
  return found == padding.widths.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

PaddedColumn pad(const Unpadded& column, const Rows& batches, size_t max_bytes) {
  const Padding& padding = column.padding;
  require(padding.multiple > 0 && (column.strings || !column.fill.empty()), "bad padding options");
  require(std::is_sorted(padding.widths.begin(), padding.widths.end()), "widths must be sorted");
  size_t step_bytes = product(column.unit, column.fill.size() + (column.strings ? 8 : 0));
  PaddedColumn out;
  std::vector<Range> rows;
  int64_t tally[3] = {};
  out.tally.append(tally);
  for (size_t b = 0; b < batches.size(); ++b) {
    Range batch = batches[b];
    size_t longest = 0, furthest = 0, real = 0, truncated = 0;
    const size_t limit = padding.max_length.value_or(SIZE_MAX);
    rows.resize(batch.size());
    Buffer<int64_t> lengths(batch.size());
    for (size_t i = batch.begin; i < batch.end; ++i) {
      Range row = column.rows[i];
      furthest = std::max(furthest, row.end);
      if (row.size() > limit) {
        row = padding.keep_last ? Range{row.end - limit, row.end} : Range{row.begin, row.begin + limit};
        ++truncated;
      }
      longest = std::max(longest, row.size());
      real += row.size();
      rows[i - batch.begin] = row;
      lengths[i - batch.begin] = row.size();
    }
    require(column.strings ? product(furthest, column.unit) <= column.strings->size()
                           : product(furthest, step_bytes) <= column.data.size(),
            "a row lies outside the values");
    std::optional<size_t> width = width_for(longest, padding);
    if (!width || double(*width) * rows.size() * step_bytes > double(max_bytes)) {
      out.refusal = width ? Refusal::kTooLarge : Refusal::kRowTooLong;
      out.refused_lengths = std::move(lengths);
      break;
    }
    Rectangle& rectangle = out.batches.emplace_back();
    rectangle.width = *width, rectangle.lengths = std::move(lengths);
    if (column.strings) {
      rectangle.spans = spans_of(rows);
      const Range all = rows.empty() ? Range{} : Range{rows.front().begin, rows.back().end};
      rectangle.text_bytes = truncated ? text_bytes(column, rows, *width)  // Else they are adjacent.
                                       : text_bytes(column, {&all, 1}, *width * rows.size());
    } else {
      rectangle.numbers = pad_numbers(column, rows, *width, real);
    }
    tally[0] += real, tally[1] += *width * rows.size(), tally[2] += truncated;
    out.tally.append(tally);
  }
  return out;
}

Divided<uint8_t> pad_strings(const Unpadded& column, size_t width) {
  const Rows& strings = column.strings.value();
  const size_t unit = column.unit, cells = product(width, unit), fill = column.fill.size();
  const size_t count = product(column.rows.size(), cells);
  require(product(count, fill + 8) < SIZE_MAX / 4, "a size overflows");
  std::vector<Range> rows(column.rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = column.rows[i];
    require(rows[i].size() <= width && product(rows[i].end, unit) <= strings.size(),
            "a row lies outside the values");
  }
  std::vector<uint8_t> filler(rows.empty() ? 0 : cells * fill);
  tile(filler.data(), filler.size(), column.fill);

  Divided<uint8_t> out;
  size_t total = text_bytes(column, rows, width), done = 0;
  uint8_t* text = out.values.extend(total);
  int64_t* end = out.offsets.room(count + 1 + kRampSlack);
  out.offsets.commit(count + 1);
  *end++ = 0;
  for (Range row : rows) {
    Range all = text_of(column, row);
    const size_t missing = cells - row.size() * unit;
    require(all.size() + missing * fill <= total - done, "offsets changed while they were read");
    auto put_fill = [&] {
      ramp(end, missing, done, fill);
      copy(text + done, filler.data(), missing * fill);
      end += missing, done += missing * fill;
    };
    if (column.padding.left) put_fill();
    for (size_t i = row.begin * unit; i < row.end * unit; ++i)
      *end++ = done + (strings[i].end - all.begin);
    copy(text + done, column.data.data() + all.begin, all.size());
    done += all.size();
    if (!column.padding.left) put_fill();
  }
  return out;
}

Buffer<uint8_t> mask(Ints lengths, size_t width, bool left) {
  Buffer<uint8_t> out(product(lengths.size(), width));
  std::memset(out.data(), 0, out.size());
  for (size_t row = 0; row < lengths.size(); ++row) {
    size_t real = std::min<size_t>(std::max<int64_t>(int64_t(lengths[row]), 0), width);
    std::memset(out.data() + row * width + (left ? width - real : 0), 1, real);
  }
  return out;
}

}  // namespace seqfeed
