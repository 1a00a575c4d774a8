#include <nanobind/stl/variant.h>

#include "bind.h"
#include "steps.h"

namespace seqfeed {
namespace {

using Numbers = std::variant<int64_t, IntArray>;

PerRow per_row(const Numbers& given) {
  const IntArray* each = std::get_if<IntArray>(&given);
  return each ? PerRow(view(*each)) : PerRow(std::get<int64_t>(given));
}

nb::tuple both(Pair&& pair) { return nb::make_tuple(to_numpy(pair.first), to_numpy(pair.second)); }

template <class T>
nb::object sums(IntArray offsets, Array<const T> values, size_t width, nb::handle dtype) {
  Buffer<T> out = unlocked(values.size(), [&] {
    return running_sums(rows_of(offsets, INT64_MAX), view(values), width);
  });
  size_t shape[] = {out.size()};
  return to_numpy(out, dtype, shape);
}

template <class T>
nb::object order(IntArray offsets, Array<const T> values, size_t width) {
  return to_numpy(unlocked(8 * values.size(), [&] {
    return sort_order(rows_of(offsets, INT64_MAX), view(values), width);
  }));
}

}  // namespace

void bind_steps(nb::module_& module) {
  module.def("slice_spans", [](IntArray offsets, Numbers start, Numbers stop, int64_t step) {
    return both(unlocked(offsets.size(), [&] {
      return slice_spans(rows_of(offsets, INT64_MAX), per_row(start), per_row(stop), step);
    }));
  });
  module.def("spans", [](Numbers starts, IntArray lengths, Numbers step) {
    size_t work = 0;
    for (int64_t length : view(lengths)) work += length;
    return to_numpy(unlocked(work / 2, [&] { return spans(per_row(starts), view(lengths), per_row(step)); }));
  });
  module.def("true_positions", [](IntArray offsets, ByteArray mask) {
    return to_numpy(unlocked(mask.size() / 2, [&] {
      return true_positions(rows_of(offsets, mask.size()), view(mask));
    }));
  });
  module.def(
      "locate_steps",
      [](IntArray offsets, Numbers indices, std::optional<IntArray> bounds) {
        const IntArray* each = std::get_if<IntArray>(&indices);
        std::optional<Rows> groups;
        if (bounds) groups = rows_of(*bounds, each ? each->size() : 1);
        Located found = unlocked(each ? each->size() : offsets.size(), [&] {
          return locate_steps(rows_of(offsets, INT64_MAX), per_row(indices), groups);
        });
        return nb::make_tuple(to_numpy(found.positions), found.first_outside);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("interleave", [](const std::vector<IntArray>& given) {
    std::vector<Ints> parts;
    size_t work = 0;
    for (const IntArray& offsets : given) parts.push_back(view(offsets)), work += offsets.size();
    return both(unlocked(work, [&] { return interleave(parts); }));
  });
  module.def("running_sums", &sums<uint64_t>);
  module.def("running_sums", &sums<float>);
  module.def("running_sums", &sums<double>);
  module.def("sort_order", &order<int64_t>);
  module.def("sort_order", &order<double>);
}

}  // namespace seqfeed
