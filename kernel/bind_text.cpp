// String columns to and from Python's objects, which tokenizers need, and to fields and numbers.
#include "bind.h"
#include "fields.h"

namespace seqfeed {
namespace {

// Stops before the first string that is not UTF-8.
nb::list decode_strings(ByteArray data, IntArray offsets) {
  Texts strings = texts(data, offsets);
  nb::list out;
  for (size_t i = 0; i < strings.size(); ++i) {
    Bytes string = strings[i];
    PyObject* text =
        PyUnicode_DecodeUTF8(reinterpret_cast<const char*>(string.data()), string.size(), nullptr);
    if (!text) {
      if (!PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) throw nb::python_error();
      PyErr_Clear();
      break;
    }
    out.append(nb::steal(text));
  }
  return out;
}

// [[5], []] between [1] and [2] -> values [1, 5, 2, 1, 2], offsets [0, 3, 5].
nb::tuple pack_rows(nb::iterable rows, const std::vector<int64_t>& before,
                    const std::vector<int64_t>& after) {
  Divided<int64_t> out;
  out.offsets.push(0);
  for (nb::handle row : rows) {
    require(PyList_CheckExact(row.ptr()), "each row must be a list");
    out.values.append(before);
    for (nb::handle item : nb::borrow<nb::list>(row)) {
      require(PyLong_CheckExact(item.ptr()), "each value must be an int");
      int overflow;
      out.values.push(PyLong_AsLongLongAndOverflow(item.ptr(), &overflow));
      require(!overflow, "each value must fit int64");
    }
    out.values.append(after);
    out.offsets.push(out.values.size());
  }
  return to_numpy(std::move(out));
}

nb::tuple fields_of(ByteArray data, IntArray starts, IntArray ends, uint8_t delimiter, bool quotes) {
  Texts records = texts(data, starts, ends);
  Fields out = unlocked(data.size(), [&] { return split_fields(records, delimiter, quotes); });
  return nb::make_tuple(to_numpy(std::move(out.texts)), to_numpy(out.offsets));
}

template <class T>
nb::tuple numbers_of(ByteArray data, IntArray starts, IntArray ends) {
  Texts cells = texts(data, starts, ends);
  Numbers<T> out = unlocked(8 * cells.size(), [&] { return read_numbers<T>(cells); });
  return nb::make_tuple(to_numpy(out.values), to_numpy(out.unread));
}

}  // namespace

void bind_text(nb::module_& module) {
  module.def("decode_strings", &decode_strings);
  module.def("pack_rows", &pack_rows);
  module.def("split_fields", &fields_of);
  module.def("read_integers", &numbers_of<int64_t>);
  module.def("read_reals", &numbers_of<double>);
}

}  // namespace seqfeed
