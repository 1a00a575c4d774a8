#include "bind_padding.h"
#include "gather.h"
#include "record_heap.h"

namespace seqfeed {
namespace {

nb::tuple gather_parts(const std::vector<std::tuple<ByteArray, IntArray, IntArray>>& given,
                       size_t unit) {
  std::vector<Gathered> parts;
  size_t work = 0;
  for (const auto& [data, starts, ends] : given) {
    parts.push_back({view(data), Rows(view(starts), view(ends), INT64_MAX)});
    size_t bytes = std::min(data.size(), 1024 * starts.size());
    if (starts.size() < 512)  // So few rows may yet be long ones.
      for (size_t i = 0; i < starts.size(); ++i) bytes += parts.back().rows[i].size() * unit / 4;
    work += bytes / 16;
  }
  return to_numpy(unlocked(work, [&] { return gather(parts, unit); }));
}

nb::object add_records(RecordHeap& heap,
                       const std::vector<std::tuple<ByteArray, IntArray, IntArray>>& given,
                       IntArray labels) {
  std::vector<Texts> parts;
  size_t work = 0;
  for (const auto& [data, starts, ends] : given)
    parts.push_back(texts(data, starts, ends)), work += data.size();
  return to_numpy(unlocked(work, [&] { return heap.add(parts, view(labels)); }));
}

nb::object join(const std::vector<ByteArray>& parts) {
  size_t size = 0;
  for (const ByteArray& part : parts) size += part.size();
  Buffer<uint8_t> out;
  out.room(size);
  unlocked(size / 32, [&] {
    for (const ByteArray& part : parts) out.append(view(part));
    return 0;
  });
  return to_numpy(out);
}

// Data, offsets of strings, dtype, the shape of a step, offsets of rows, the fill, and the options.
using UnpaddedTuple = std::tuple<ByteArray, std::optional<IntArray>, nb::object, std::vector<size_t>,
                                 IntArray, nb::bytes, PaddingTuple>;

// Each batch's values: an array, or what padded_strings takes.
nb::object values_of(Rectangle& batch, nb::handle dtype, std::vector<size_t>& shape, bool strings) {
  shape[0] = batch.lengths.size(), shape[1] = batch.width;
  if (!strings) return to_numpy(batch.numbers, dtype, shape);
  return nb::make_tuple(to_numpy(batch.spans), batch.width, batch.text_bytes);
}

nb::tuple fill_strings(ByteArray data, IntArray offsets, size_t unit, IntArray starts, IntArray ends,
                       size_t width, nb::bytes fill, bool left) {
  Unpadded column{view(data), rows_of(offsets, data.size()), unit,
                  Rows(view(starts), view(ends), INT64_MAX), view(fill), {}};
  column.padding.left = left;
  return to_numpy(unlocked(starts.size() * width / 4, [&] { return pad_strings(column, width); }));
}

nb::list pad_columns(const std::vector<UnpaddedTuple>& given, IntArray bounds, size_t max_bytes) {
  std::vector<Unpadded> columns;
  size_t work = 0;
  for (const auto& [data, strings, dtype, step, offsets, fill, options] : given) {
    columns.push_back({view(data), std::nullopt, size_of(step), rows_of(offsets, INT64_MAX),
                       view(fill), padding_of(options)});
    if (strings) columns.back().strings = rows_of(*strings, data.size());
    work += data.size();
  }
  auto padded = unlocked(work, [&] {
    std::vector<PaddedColumn> results;
    for (const Unpadded& column : columns)
      results.push_back(pad(column, rows_of(bounds, column.rows.size()), max_bytes));
    return results;
  });
  nb::list out;
  for (size_t i = 0; i < given.size(); ++i) {
    PaddedColumn& column = padded[i];
    std::vector<size_t> shape = std::get<3>(given[i]);
    shape.insert(shape.begin(), 2, 0);
    nb::list values, lengths;
    for (Rectangle& batch : column.batches) {
      values.append(values_of(batch, std::get<2>(given[i]), shape, columns[i].strings.has_value()));
      lengths.append(to_numpy(batch.lengths));
    }
    size_t totals[] = {column.batches.size() + 1, 3};
    out.append(nb::make_tuple(values, lengths, to_numpy(column.tally, dtype_of(Number::kInt64), totals),
                              int(column.refusal), to_numpy(column.refused_lengths)));
  }
  return out;
}

nb::object pack_strings(nb::list items) {
  Divided<uint8_t> out;
  out.offsets.push(0);
  for (nb::handle item : items) {
    const char* data;
    Py_ssize_t size;
    if (PyBytes_Check(item.ptr()))
      data = PyBytes_AS_STRING(item.ptr()), size = PyBytes_GET_SIZE(item.ptr());
    else if (!PyUnicode_Check(item.ptr()))
      return nb::none();
    else if (!(data = PyUnicode_AsUTF8AndSize(item.ptr(), &size)))
      throw nb::python_error();
    out.values.append({reinterpret_cast<const uint8_t*>(data), size_t(size)});
    out.offsets.push(out.values.size());
  }
  return to_numpy(std::move(out));
}

nb::object pack_integers(nb::list items) {
  Buffer<int64_t> out;
  out.room(items.size());
  for (nb::handle item : items) {
    if (!PyLong_CheckExact(item.ptr())) return nb::none();
    int overflow;
    out.push(PyLong_AsLongLongAndOverflow(item.ptr(), &overflow));
    if (overflow) return nb::none();
  }
  return to_numpy(out);
}

nb::list unpack_strings(ByteArray data, IntArray starts, IntArray ends) {
  Texts strings = texts(data, starts, ends);
  nb::list out;
  for (size_t i = 0; i < strings.size(); ++i) {
    Bytes string = strings[i];
    PyObject* item =
        PyBytes_FromStringAndSize(reinterpret_cast<const char*>(string.data()), string.size());
    if (!item) throw nb::python_error();
    out.append(nb::steal(item));
  }
  return out;
}

}  // namespace

void bind_arrays(nb::module_& module) {
  module.def("empty", [](size_t size) { return to_numpy(Buffer<uint8_t>(size)); });
  module.def("join", &join);
  module.def("gather", &gather_parts);
  nb::class_<RecordHeap>(module, "RecordHeap")
      .def(nb::init<size_t>())
      .def_prop_ro("nbytes", &RecordHeap::bytes)
      .def("add", &add_records)
      .def("remove", [](RecordHeap& heap, IntArray numbers) {
        auto removed = unlocked(heap.bytes(), [&] { return heap.remove(view(numbers)); });
        return nb::make_tuple(to_numpy(std::move(removed.records)), to_numpy(removed.labels));
      });
  module.def("value_positions", [](IntArray starts, IntArray ends, size_t extent) {
    return to_numpy(value_positions(Rows(view(starts), view(ends), extent)));
  });
  module.def("pad", &pad_columns);
  module.def("pad_strings", &fill_strings);
  module.def("mask", [](IntArray lengths, size_t width, bool left) {
    size_t shape[] = {lengths.size(), width};
    auto cells = unlocked(lengths.size() * width / 64, [&] { return mask(view(lengths), width, left); });
    return to_numpy(cells, dtype_of(Number::kBool), shape);
  });
  module.def("pack_strings", &pack_strings);
  module.def("pack_integers", &pack_integers);
  module.def("unpack_strings", &unpack_strings);
}

}  // namespace seqfeed
