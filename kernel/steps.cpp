#include "steps.h"

namespace seqfeed {
namespace {

// Visits rows that must cover the `size` values without a gap, so that all of a result is written.
template <class Visit>
void each_row(const Rows& rows, size_t width, size_t size, Visit&& visit) {
  size_t done = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    Range row = rows[i];
    require(row.begin == done && product(row.end, width) <= size, "a row lies outside the values");
    visit(row);
    done = row.end;
  }
  require(done * width == size, "the rows must cover the values");
}

}  // namespace

Pair slice_spans(const Rows& rows, PerRow start, PerRow stop, int64_t step) {
  require(step != 0, "slice step cannot be zero");
  Pair out{Buffer<int64_t>(rows.size()), Buffer<int64_t>(rows.size())};
  uint64_t stride = step > 0 ? step : -uint64_t(step);
  for (size_t i = 0; i < rows.size(); ++i) {
    Range row = rows[i];
    int64_t size = row.size(), low = step > 0 ? 0 : -1;
    auto within = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, low + size); };
    int64_t first = within(start[i]), last = within(stop[i]);
    int64_t distance = std::max<int64_t>(step > 0 ? last - first : first - last, 0);
    out.first[i] = row.begin + first;
    out.second[i] = stride == 1 || !distance ? distance : (distance - 1) / stride + 1;
  }
  return out;
}

Divided<int64_t> spans(PerRow starts, Ints lengths, PerRow step) {
  Divided<int64_t> out;
  size_t total = 0;
  for (int64_t length : lengths) {
    require(length >= 0, "a length is negative");
    require(!__builtin_add_overflow(total, length, &total), "a size overflows");
  }
  out.values.room(total);
  out.offsets.room(lengths.size() + 1);
  out.offsets.push(0);
  for (size_t i = 0; i < lengths.size(); ++i) {
    uint64_t length = lengths[i], start = starts[i], stride = step[i];
    int64_t* at = out.values.extend(length);
    for (size_t j = 0; j < length; ++j, start += stride) at[j] = start;
    out.offsets.push(out.values.size());
  }
  return out;
}

Divided<int64_t> true_positions(const Rows& rows, Bytes mask) {
  Divided<int64_t> out;
  int64_t* at = out.values.room(mask.size());
  size_t count = 0;
  out.offsets.room(rows.size() + 1);
  out.offsets.push(0);
  each_row(rows, 1, mask.size(), [&](Range row) {
    for (size_t j = row.begin; j < row.end; ++j) at[count] = j, count += mask[j] != 0;
    out.offsets.push(count);
  });
  out.values.commit(count);
  return out;
}

Located locate_steps(const Rows& rows, PerRow indices, const std::optional<Rows>& groups) {
  Located out;
  out.positions.room(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    Range row = rows[i], group = groups ? (*groups)[i] : Range{i, i + 1};
    for (size_t j = group.begin; j < group.end; ++j) {
      int64_t index = indices[j], size = row.size();
      if (index < 0) index += size;
      bool inside = index >= 0 && index < size;
      if (!inside && out.first_outside < 0) out.first_outside = j;
      out.positions.push(inside ? int64_t(row.begin + index) : -1);
    }
  }
  return out;
}

Pair interleave(const std::vector<Ints>& offsets) {
  require(!offsets.empty() && !offsets[0].empty(), "offsets need at least one entry");
  size_t count = offsets[0].size() - 1, parts = offsets.size();
  Pair out{Buffer<int64_t>(product(count, parts)), Buffer<int64_t>(count * parts)};
  uint64_t base = 0;
  for (size_t part = 0; part < parts; ++part) {
    Ints each = offsets[part];
    require(each.size() == count + 1, "the parts must have equally many rows");
    for (size_t i = 0; i < count; ++i) {
      out.first[i * parts + part] = base + each[i];
      out.second[i * parts + part] = base + each[i + 1];
    }
    base += each[count];
  }
  return out;
}

template <class T>
Buffer<T> running_sums(const Rows& rows, std::span<const T> values, size_t width) {
  Buffer<T> out(values.size());
  each_row(rows, width, values.size(), [&](Range row) {
    size_t j = row.begin * width, end = row.end * width;
    for (size_t second = std::min(j + width, end); j < second; ++j) out[j] = values[j];
    for (; j < end; ++j) out[j] = out[j - width] + values[j];
  });
  return out;
}

template <class T>
Buffer<int64_t> sort_order(const Rows& rows, std::span<const T> values, size_t width) {
  Buffer<int64_t> out(values.size());
  std::vector<std::pair<T, int64_t>> keys;  // Copies, which no other thread can change in a sort.
  each_row(rows, width, values.size(), [&](Range row) {
    for (size_t part = 0; part < width; ++part) {
      auto at = [&](size_t step) { return (row.begin + step) * width + part; };
      keys.clear();
      for (size_t j = 0; j < row.size(); ++j) keys.emplace_back(values[at(j)], j);
      auto numbers = keys.end();
      if constexpr (std::is_floating_point_v<T>)
        numbers = std::stable_partition(keys.begin(), keys.end(),
                                        [](const auto& key) { return key.first == key.first; });
      if (!std::is_sorted(keys.begin(), numbers)) std::sort(keys.begin(), numbers);
      for (size_t j = 0; j < row.size(); ++j) out[at(j)] = keys[j].second;
    }
  });
  return out;
}

template Buffer<uint64_t> running_sums(const Rows&, std::span<const uint64_t>, size_t);
template Buffer<float> running_sums(const Rows&, std::span<const float>, size_t);
template Buffer<double> running_sums(const Rows&, std::span<const double>, size_t);
template Buffer<int64_t> sort_order(const Rows&, std::span<const int64_t>, size_t);
template Buffer<int64_t> sort_order(const Rows&, std::span<const double>, size_t);

}  // namespace seqfeed
