#include "gather.h"

#include <numeric>

namespace seqfeed {

Divided<uint8_t> gather(const std::vector<Gathered>& parts, size_t unit) {
  size_t total = 0, count = 0, values = 0;
  for (const auto& [data, rows] : parts) {
    size_t furthest = 0;
    for (size_t i = 0; i < rows.size(); ++i, ++count) {
      Range row = rows[i];
      total += row.size(), furthest = std::max(furthest, row.end);
    }
    // Before anything is allocated for them. Each row is checked again as it is copied.
    require(product(furthest, unit) <= data.size(), "a row lies outside the values");
  }
  Divided<uint8_t> out;
  out.values.room(product(total, unit));
  out.offsets.room(count + 1);
  out.offsets.push(0);
  for (const auto& [data, rows] : parts) {
    for (size_t i = 0; i < rows.size(); ++i) {
      Range row = rows[i];
      require(product(row.end, unit) <= data.size(), "a row lies outside the values");
      out.values.append(data.subspan(row.begin * unit, row.size() * unit));
      out.offsets.push(values += row.size());
    }
  }
  return out;
}

Divided<int64_t> value_positions(const Rows& rows) {
  Divided<int64_t> out;
  out.offsets.push(0);
  for (size_t i = 0; i < rows.size(); ++i) {
    Range row = rows[i];
    int64_t* at = out.values.extend(row.size());
    std::iota(at, at + row.size(), int64_t(row.begin));
    out.offsets.push(out.values.size());
  }
  return out;
}

}  // namespace seqfeed
