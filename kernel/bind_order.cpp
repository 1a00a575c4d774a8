#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bind.h"
#include "first_fit.h"
#include "order.h"
#include "sampling.h"

namespace seqfeed {

void bind_order(nb::module_& module) {
  module.def("draw", &draw);
  module.def("draw_each",
             [](uint64_t key, IntArray counters) { return to_numpy(draw_each(key, view(counters))); });
  module.def("hash_each", [](uint64_t key, ByteArray data, IntArray offsets) {
    return to_numpy(unlocked(data.size(), [&] { return hash_each(key, texts(data, offsets)); }));
  });
  module.def("hash_texts", [](uint64_t key, ByteArray data, IntArray offsets) {
    return to_numpy(unlocked(data.size(), [&] { return hash_texts(key, texts(data, offsets)); }));
  });
  module.def("fold_hashes", [](Array<const uint64_t> hashes, IntArray offsets) {
    Rows rows = rows_of(offsets, hashes.size());
    return to_numpy(unlocked(hashes.nbytes(), [&] { return fold_hashes(view(hashes), rows); }));
  });
  module.def("draw_steps", [](Array<const uint64_t> keys, IntArray offsets) {
    Rows rows = rows_of(offsets, INT64_MAX);
    return to_numpy(unlocked(128 * keys.size(), [&] { return draw_steps(view(keys), rows); }));
  });
  module.def("draw_negatives", [](Array<const uint64_t> keys, IntArray offsets,
                                  const std::vector<std::pair<IntArray, IntArray>>& columns,
                                  int64_t low, int64_t high, IntArray sums) {
    std::vector<IdRows> excluded;
    for (const auto& [ids, bounds] : columns) excluded.push_back({view(ids), rows_of(bounds, ids.size())});
    Negatives drawn = unlocked(256 * keys.size(), [&] {
      return draw_negatives(view(keys), rows_of(offsets, INT64_MAX), excluded, {low, high, view(sums)});
    });
    return nb::make_tuple(to_numpy(drawn.ids), drawn.exhausted_row);
  });
  module.def("permute", [](uint64_t key, uint64_t size, IntArray positions) {
    return to_numpy(unlocked(positions.nbytes(), [&] { return permute(key, size, view(positions)); }));
  });
  module.def("choose_slots", [](uint64_t key, uint64_t slots, uint64_t first_step, size_t count) {
    return to_numpy(choose_slots(key, slots, first_step, count));
  });
  module.def("exchange", [](Array<int64_t> held, IntArray slots, int64_t first_input) {
    return to_numpy(exchange(view(held), view(slots), first_input));
  }, nb::arg().noconvert(), nb::arg(), nb::arg());
  module.def("first_fit", [](IntArray sizes, IntArray capacities) {
    return to_numpy(unlocked(sizes.nbytes(), [&] { return first_fit(view(sizes), view(capacities)); }));
  });
  module.def("held_before", [](uint64_t key, uint64_t slots, uint64_t step) {
    return to_numpy(unlocked(slots, [&] { return held_before(key, slots, step); }));
  });
}

}  // namespace seqfeed
