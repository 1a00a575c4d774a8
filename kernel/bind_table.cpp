#include "bind.h"
#include "farmhash.h"
#include "table.h"

namespace seqfeed {
namespace {

using Offsets = std::optional<IntArray>;

TableKeys keys_of(const ByteArray& data, const Offsets& offsets) {
  if (offsets) return {view(data), rows_of(*offsets, data.size())};
  require(data.size() % 8 == 0, "integers take eight bytes each");
  return {view(data), std::nullopt};
}

}  // namespace

// Python cannot add to a table once it is built, so threads may share it without a lock.
void bind_table(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def("__init__", [](Table* self, ByteArray data, Offsets offsets) {
        Table table;
        unlocked(data.size(), [&] { return table.add(keys_of(data, offsets)); });
        new (self) Table(std::move(table));
      }, nb::arg(), nb::arg().none())
      .def("find", [](const Table& self, ByteArray data, Offsets offsets) {
        return to_numpy(unlocked(data.size(), [&] { return self.find(keys_of(data, offsets)); }));
      }, nb::arg(), nb::arg().none());
  module.def("number_keys", [](ByteArray data, Offsets offsets) {
    return to_numpy(unlocked(data.size(), [&] { return Table().add(keys_of(data, offsets)); }));
  }, nb::arg(), nb::arg().none());
  module.def("fingerprint_texts", [](ByteArray data, IntArray offsets) {
    return to_numpy(unlocked(data.size(), [&] { return fingerprint_texts(texts(data, offsets)); }));
  });
  module.def("fingerprint_integers", [](IntArray integers) {
    return to_numpy(unlocked(integers.nbytes(), [&] { return fingerprint_integers(view(integers)); }));
  });
}

}  // namespace seqfeed
