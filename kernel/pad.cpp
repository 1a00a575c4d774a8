#include "pad.h"

namespace seqfeed {
namespace {

// Repeats `pattern` over `size` bytes, a whole number of times.
void tile(uint8_t* at, size_t size, Bytes pattern) {
  if (!size) return;
  if (std::all_of(pattern.begin(), pattern.end(), [&](uint8_t byte) { return byte == pattern[0]; }))
    return void(std::memset(at, pattern[0], size));
  copy(at, pattern.data(), pattern.size());
  for (size_t done = pattern.size(); done < size; done *= 2)
    copy(at + done, at, std::min(done, size - done));
}

// Rows are filled and then written over, this many bytes at a time: one long fill is much faster
// than a short one for each row, and the stretch is still in the cache when the values follow.
constexpr size_t kStretch = 16 << 10;

void pad_numbers(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  const size_t step = column.unit * column.fill.size(), stride = out.width * step;
  const size_t stretch = std::max<size_t>(1, kStretch / std::max<size_t>(stride, 1));
  const uint8_t* values = column.data.data();
  const bool left = column.padding.left;
  uint8_t* at = out.cells.values.extend(rows.size() * stride);
  for (size_t first = 0; first < rows.size(); first += stretch) {
    auto some = rows.subspan(first, std::min(stretch, rows.size() - first));
    if (some.size() > 1) {
      tile(at, some.size() * stride, column.fill);
    } else {
      size_t size = some[0].size() * step;
      tile(left ? at : at + size, stride - size, column.fill);
    }
    for (Range row : some) {
      size_t size = row.size() * step;
      copy(at + (left ? stride - size : 0), values + row.begin * step, size);
      at += stride;
    }
  }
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

void pad_strings(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  const Rows strings = *column.strings;
  const size_t unit = column.unit, cells = out.width * unit, fill = column.fill.size();
  const bool left = column.padding.left;
  auto bytes_of = [&](Range row) {
    if (!row.size() || !unit) return Range{0, 0};
    Range all{strings[row.begin * unit].begin, strings[row.end * unit - 1].end};
    require(all.begin <= all.end, "offsets must not decrease");
    return all;
  };
  size_t total = 0, done = 0;
  for (Range row : rows) total += bytes_of(row).size() + (cells - row.size() * unit) * fill;
  std::vector<uint8_t> filler(rows.empty() ? 0 : cells * fill);
  tile(filler.data(), filler.size(), column.fill);
  uint8_t* text = out.cells.values.extend(total);

  int64_t* end = out.cells.offsets.room(rows.size() * cells + 1 + kRampSlack);
  out.cells.offsets.commit(rows.size() * cells + 1);
  *end++ = 0;
  for (Range row : rows) {
    Range all = bytes_of(row);
    const size_t missing = cells - row.size() * unit;
    require(all.size() + missing * fill <= total - done, "offsets changed while they were read");
    auto put_fill = [&] {
      ramp(end, missing, done, fill);
      copy(text + done, filler.data(), missing * fill);
      end += missing, done += missing * fill;
    };
    if (left) put_fill();
    for (size_t i = row.begin * unit; i < row.end * unit; ++i)
      *end++ = done + (strings[i].end - all.begin);
    copy(text + done, column.data.data() + all.begin, all.size());
    done += all.size();
    if (!left) put_fill();
  }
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
    size_t longest = 0, real = 0, truncated = 0, limit = padding.max_length.value_or(SIZE_MAX);
    rows.resize(batch.size());
    Buffer<int64_t> lengths(batch.size());
    for (size_t i = batch.begin; i < batch.end; ++i) {
      Range row = column.rows[i];
      require(column.strings ? product(row.end, column.unit) <= column.strings->size()
                             : product(row.end, step_bytes) <= column.data.size(),
              "a row lies outside the values");
      if (row.size() > limit) {
        row = padding.keep_last ? Range{row.end - limit, row.end} : Range{row.begin, row.begin + limit};
        ++truncated;
      }
      longest = std::max(longest, row.size());
      real += row.size();
      rows[i - batch.begin] = row;
      lengths[i - batch.begin] = row.size();
    }
    std::optional<size_t> width = width_for(longest, padding);
    if (!width || double(*width) * rows.size() * step_bytes > double(max_bytes)) {
      out.refusal = width ? Refusal::kTooLarge : Refusal::kRowTooLong;
      out.refused_lengths = std::move(lengths);
      break;
    }
    Rectangle& rectangle = out.batches.emplace_back(Rectangle{*width, std::move(lengths), {}});
    column.strings ? pad_strings(column, rows, rectangle) : pad_numbers(column, rows, rectangle);
    tally[0] += real, tally[1] += *width * rows.size(), tally[2] += truncated;
    out.tally.append(tally);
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
