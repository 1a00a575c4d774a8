#include "pad.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

// A large batch is mostly padding, and has left the cache by the time it is used. So it is put
// together a few rows at a time on this bench, and then stored without passing through the cache,
// which is twice as fast and leaves the decoder's data where it is.
class Bench {
 public:
  static constexpr size_t kSize = 16 << 10;

  Bench(uint8_t* target, size_t total, size_t stride)
      : target_(target), used_(kCanStream && total >= 8 * kSize && stride <= kSize) {}

  // Returns where to put the next `size` bytes. They must be written before the next call.
  uint8_t* next(size_t size) {
    if (!used_) return std::exchange(target_, target_ + size);
    if (held_ + size > sizeof bytes_) store_lines();
    return bytes_ + std::exchange(held_, held_ + size);
  }

  ~Bench() {
    if (!used_) return;
    store_lines();
    copy(target_, bytes_, held_);
#ifdef __SSE2__
    _mm_sfence();
#endif
  }

 private:
#if defined(__SSE2__) && !defined(SEQFEED_NO_POOL)  // Sanitizers do not see such stores.
  static constexpr bool kCanStream = true;
#else
  static constexpr bool kCanStream = false;
#endif

  void store_lines() {
    size_t whole = held_ / 64 * 64;
#ifdef __SSE2__
    for (size_t i = 0; i < whole; i += 16)
      _mm_stream_si128(reinterpret_cast<__m128i*>(target_ + i),
                       _mm_load_si128(reinterpret_cast<const __m128i*>(bytes_ + i)));
#endif
    target_ += whole, held_ -= whole;
    std::memmove(bytes_, bytes_ + whole, held_);
  }

  alignas(64) uint8_t bytes_[kSize + 64];
  uint8_t* target_;  // The start of a Buffer, and so of a cache line.
  size_t held_ = 0;
  bool used_;
};

void pad_numbers(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  size_t step = column.unit * column.fill.size(), stride = out.width * step;
  Bench bench(out.cells.values.extend(rows.size() * stride), rows.size() * stride, stride);
  // One long fill is much faster than a short one for each row.
  size_t stretch = std::max<size_t>(1, Bench::kSize / std::max<size_t>(stride, 1));
  for (size_t first = 0; first < rows.size(); first += stretch) {
    auto some = rows.subspan(first, std::min(stretch, rows.size() - first));
    uint8_t* at = bench.next(some.size() * stride);
    if (some.size() > 1 || some[0].size() < out.width) tile(at, some.size() * stride, column.fill);
    for (Range row : some) {
      size_t size = row.size() * step;
      copy(at + (column.padding.left ? stride - size : 0), column.data.data() + row.begin * step, size);
      at += stride;
    }
  }
}

void pad_strings(const Unpadded& column, std::span<const Range> rows, Rectangle& out) {
  Buffer<uint8_t>& data = out.cells.values;
  const Rows strings = *column.strings;
  const size_t unit = column.unit, cells = out.width * unit, fill = column.fill.size();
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
  uint8_t* text = data.extend(total);

  auto* offsets = reinterpret_cast<uint8_t*>(out.cells.offsets.extend(rows.size() * cells + 1));
  Bench bench(offsets, 8 * rows.size() * cells, 8 * cells);
  std::memset(bench.next(8), 0, 8);
  for (Range row : rows) {
    auto* end = reinterpret_cast<int64_t*>(bench.next(8 * cells));
    Range all = bytes_of(row);
    const size_t missing = cells - row.size() * unit;
    require(all.size() + missing * fill <= total - done, "offsets changed while they were read");
    auto put_fill = [&] {
      for (size_t i = 0, at = done; i < missing; ++i) end[i] = at += fill;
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
  out.lengths.room(column.rows.size());
  for (size_t b = 0; b < batches.size(); ++b) {
    Range batch = batches[b];
    size_t longest = 0, real = 0, truncated = 0, limit = padding.max_length.value_or(SIZE_MAX);
    rows.resize(batch.size());
    int64_t* lengths = out.lengths.extend(batch.size());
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
