#include "gather.h"

#include <numeric>

#include "cpu.h"
#include "lanes.h"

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
  uint8_t* to = out.values.room(product(total, unit) + 2 * kStride);
  out.values.commit(total * unit);
  int64_t* offset = out.offsets.extend(count + 1);
  *offset++ = 0;
  run_fastest([&] {
    for (const auto& [data, rows] : parts) {
      for (size_t i = 0; i < rows.size(); ++i) {
        Range row = rows[i];
        require(product(row.end, unit) <= data.size() && row.size() <= total - values,
                "a row lies outside the values");
        copy_over(to + values * unit, data.subspan(row.begin * unit), row.size() * unit);
        *offset++ = values += row.size();
      }
    }
  });
  out.values.truncate(values * unit);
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
