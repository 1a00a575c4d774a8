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

void pad_numbers(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  size_t step = column.unit * column.fill.size(), stride = out.width * step;
  uint8_t* at = out.cells.values.extend(rows.size() * stride);
  // Long fills are much faster than one short fill a row, and a stretch stays in the cache.
  size_t stretch = std::max<size_t>(1, (16 << 10) / std::max<size_t>(stride, 1));
  for (size_t i = 0; i < rows.size(); ++i, at += stride) {
    size_t size = rows[i].size() * step;
    if (i % stretch == 0 && (stretch > 1 || size < stride))
      tile(at, std::min(stretch, rows.size() - i) * stride, column.fill);
    copy(at + (column.padding.left ? stride - size : 0), column.data.data() + rows[i].begin * step,
         size);
  }
}

void pad_strings(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  auto& [data, offsets] = out.cells;
  const Rows& strings = *column.strings;
  int64_t* end = offsets.extend(rows.size() * out.width * column.unit + 1);
  *end++ = 0;
  auto put_fill = [&](size_t count) {
    int64_t base = data.size(), size = column.fill.size();
    for (size_t i = 0; i < count; ++i) end[i] = base += size;
    end += count;
    tile(data.extend(count * size), count * size, column.fill);
  };
  auto bytes_of = [&](Range row) {
    if (!row.size() || !column.unit) return Range{0, 0};
    Range all{strings[row.begin * column.unit].begin, strings[row.end * column.unit - 1].end};
    require(all.begin <= all.end, "offsets must not decrease");
    return all;
  };
  size_t total = 0;
  for (Range row : rows)
    total += bytes_of(row).size() + (out.width - row.size()) * column.unit * column.fill.size();
  data.room(total);
  for (Range row : rows) {
    size_t missing = (out.width - row.size()) * column.unit;
    if (column.padding.left) put_fill(missing);
    Range all = bytes_of(row);
    for (size_t i = row.begin * column.unit; i < row.end * column.unit; ++i)
      *end++ = data.size() + (strings[i].end - all.begin);
    data.append(column.data.subspan(all.begin, all.size()));
    if (!column.padding.left) put_fill(missing);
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
  for (size_t b = 0; b < batches.size(); ++b) {
    Range batch = batches[b];
    size_t longest = 0, real = 0, truncated = 0, limit = padding.max_length.value_or(SIZE_MAX);
    rows.clear();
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
      rows.push_back(row);
      out.lengths.push(row.size());
    }
    std::optional<size_t> width = width_for(longest, padding);
    if (!width) return out.refusal = Refusal::kRowTooLong, std::move(out);
    if (double(*width) * rows.size() * step_bytes > double(max_bytes))
      return out.refusal = Refusal::kTooLarge, std::move(out);
    Rectangle& rectangle = out.batches.emplace_back(Rectangle{*width, {}});
    column.strings ? pad_strings(column, rows, rectangle) : pad_numbers(column, rows, rectangle);
    for (size_t figure : {real, *width * rows.size(), truncated}) out.tally.push(figure);
  }
  return out;
}

}  // namespace seqfeed
