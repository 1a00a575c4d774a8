// What a user's function returns for each element, copied and then joined into columns. Only the
// commonest types are handled here; arrays/convert.py defines the meaning and does the rest.
#include "bind_numpy.h"

namespace seqfeed {
namespace {

PyArrayObject* plain_array(nb::handle value) {
  auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
  return PyArray_CheckExact(value.ptr()) && PyArray_NDIM(array) ? array : nullptr;
}

bool holds_numbers(PyArrayObject* array) {
  return PyArray_ISNUMBER(array) && PyArray_ISNOTSWAPPED(array);
}

nb::object copy_of(PyArrayObject* array) {
  if (PyArray_ISOBJECT(array) || !PyArray_IS_C_CONTIGUOUS(array))
    return checked(PyArray_NewCopy(array, NPY_CORDER));
  Py_INCREF(PyArray_DESCR(array));
  nb::object result =
      checked(PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(array), PyArray_NDIM(array),
                                   PyArray_DIMS(array), nullptr, nullptr, 0, nullptr));
  copy(PyArray_BYTES(plain_array(result)), PyArray_BYTES(array), PyArray_NBYTES(array));
  return result;
}

nb::object detach(nb::handle value, size_t depth, size_t deepest, nb::handle other) {
  PyObject* given = value.ptr();
  if (PyArrayObject* array = plain_array(value)) {
    if (holds_numbers(array) || PyArray_ISOBJECT(array)) return copy_of(array);
  } else if (PyDict_CheckExact(given) && depth <= deepest) {
    nb::object result = checked(PyDict_Copy(given));  // Which `other` cannot reach and change.
    PyObject *key, *item;
    for (Py_ssize_t at = 0; PyDict_Next(result.ptr(), &at, &key, &item);) {
      nb::object made = detach(item, depth + 1, deepest, other);
      if (made.ptr() != item && PyDict_SetItem(result.ptr(), key, made.ptr())) throw nb::python_error();
    }
    return result;
  } else if (PyTuple_CheckExact(given) && depth <= deepest) {
    nb::list items;
    for (nb::handle item : nb::borrow<nb::tuple>(value)) items.append(detach(item, depth + 1, deepest, other));
    return checked(PyList_AsTuple(items.ptr()));
  } else if (PyBytes_CheckExact(given) || PyArray_IsScalar(given, Number)) {
    return nb::borrow(value);
  }
  return other(value, true, depth);
}

void append_numbers(Buffer<uint8_t>& out, PyArrayObject* array) {
  nb::object whole;
  if (!PyArray_IS_C_CONTIGUOUS(array)) array = plain_array(whole = copy_of(array));
  out.append({static_cast<const uint8_t*>(PyArray_DATA(array)), size_t(PyArray_NBYTES(array))});
}

bool alike(PyArrayObject* a, PyArrayObject* b) {
  return PyArray_NDIM(a) == PyArray_NDIM(b) && PyArray_EquivTypes(PyArray_DESCR(a), PyArray_DESCR(b)) &&
         std::equal(PyArray_DIMS(a) + 1, PyArray_DIMS(a) + PyArray_NDIM(a), PyArray_DIMS(b) + 1);
}

nb::object pack_arrays(nb::list items) {
  if (!items.size() || !plain_array(items[0])) return nb::none();
  nb::tuple held = nb::steal<nb::tuple>(checked(PyList_AsTuple(items.ptr())).release());
  PyArrayObject* first = plain_array(held[0]);
  bool objects = PyArray_ISOBJECT(first) && PyArray_NDIM(first) == 1;
  if (!objects && !holds_numbers(first)) return nb::none();
  Buffer<int64_t> offsets;
  offsets.push(0);
  size_t steps = 0, bytes = 0;
  for (nb::handle item : held) {
    PyArrayObject* array = plain_array(item);
    if (!array || !alike(first, array)) return nb::none();
    offsets.push(steps += PyArray_DIM(array, 0));
    require((bytes += PyArray_NBYTES(array)) < SIZE_MAX / 4, "a size overflows");
  }
  if (objects) {
    nb::list values;
    for (nb::handle item : held) {
      PyArrayObject* array = plain_array(item);
      for (npy_intp i = 0; i < PyArray_DIM(array, 0); ++i)
        values.append(checked(PyArray_GETITEM(array, static_cast<char*>(PyArray_GETPTR1(array, i)))));
    }
    return nb::make_tuple(values, to_numpy(offsets));
  }
  Buffer<uint8_t> values;
  values.room(bytes);
  for (nb::handle item : held) append_numbers(values, plain_array(item));
  std::vector<size_t> shape(PyArray_DIMS(first), PyArray_DIMS(first) + PyArray_NDIM(first));
  shape[0] = steps;
  nb::handle dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(first));
  return nb::make_tuple(to_numpy(values, dtype, shape), to_numpy(offsets));
}

// One leaf of many elements: numbers or byte strings, alone or in an array for each element.
class StackedLeaf {
 public:
  explicit StackedLeaf(nb::handle first) {
    strings_.push(0), rows_.push(0);
    if (PyArrayObject* array = plain_array(first)) {
      shape_.assign(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
      if (holds_numbers(array)) dtype_ = nb::borrow(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
    } else if (PyArray_IsScalar(first.ptr(), Generic)) {
      nb::object dtype = checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(first.ptr())));
      if (PyDataType_ISNUMBER(reinterpret_cast<PyArray_Descr*>(dtype.ptr()))) dtype_ = dtype;
    }
  }

  bool takes(nb::handle value) const {
    if (shape_.empty()) return dtype_ ? Py_TYPE(value.ptr()) == dtype()->typeobj : is_short_string(value.ptr());
    PyArrayObject* array = plain_array(value);
    if (!array || size_t(PyArray_NDIM(array)) != shape_.size() || PyArray_NBYTES(array) > kLargest) return false;
    if (dtype_)
      return PyArray_EquivTypes(PyArray_DESCR(array), dtype()) &&
             std::equal(shape_.begin() + 1, shape_.end(), PyArray_DIMS(array) + 1,
                        [](size_t a, npy_intp b) { return a == size_t(b); });
    if (!PyArray_ISOBJECT(array) || shape_.size() != 1) return false;
    for (npy_intp i = 0; i < PyArray_DIM(array, 0); ++i)
      if (!is_short_string(object_at(array, i))) return false;
    return true;
  }

  void add(nb::handle value) {
    if (shape_.empty()) {
      ++steps_;
      if (!dtype_) return add_string(value.ptr());
      return PyArray_ScalarAsCtype(value.ptr(), data_.extend(PyDataType_ELSIZE(dtype())));
    }
    PyArrayObject* array = plain_array(value);
    rows_.push(steps_ += PyArray_DIM(array, 0));
    if (dtype_) return append_numbers(data_, array);
    for (npy_intp i = 0; i < PyArray_DIM(array, 0); ++i) add_string(object_at(array, i));
  }

  nb::object finish(nb::handle make) {
    nb::object rows = shape_.empty() ? nb::none() : to_numpy(rows_);
    if (!dtype_) return make(to_numpy(data_), to_numpy(strings_), rows);
    shape_.resize(std::max<size_t>(1, shape_.size()));
    shape_[0] = steps_;
    return make(to_numpy(data_, dtype_, shape_), nb::none(), rows);
  }

 private:
  // Larger values gain nothing, and each would keep many others in memory.
  static constexpr npy_intp kLargest = 16 << 10;

  static bool is_short_string(PyObject* value) {
    return value && PyBytes_CheckExact(value) && PyBytes_GET_SIZE(value) <= kLargest;
  }
  static PyObject* object_at(PyArrayObject* array, npy_intp i) {
    return load<PyObject*>(static_cast<const uint8_t*>(PyArray_GETPTR1(array, i)));
  }
  PyArray_Descr* dtype() const { return reinterpret_cast<PyArray_Descr*>(dtype_.ptr()); }
  void add_string(PyObject* value) {
    data_.append({reinterpret_cast<const uint8_t*>(PyBytes_AS_STRING(value)), size_t(PyBytes_GET_SIZE(value))});
    strings_.push(data_.size());
  }

  nb::object dtype_;           // Nothing for strings.
  std::vector<size_t> shape_;  // Of the first array; empty for single values.
  Buffer<uint8_t> data_;
  Buffer<int64_t> strings_, rows_;
  size_t steps_ = 0;
};

// The dicts and tuples of an element. Without parts it is a leaf.
struct Structure {
  std::vector<Structure> parts;
  std::vector<nb::object> keys;  // None in a tuple.
};

// Copies elements into columns for as long as they are all laid out as the first is.
class Stack {
 public:
  Stack(const Stack&) = delete;
  explicit Stack(nb::object convert) : convert_(convert) {}

  bool add(nb::handle element) {
    require(!finished_, "the stack is finished");
    std::vector<nb::object> values;
    values.reserve(leaves_.size());
    if (!structure_) structure_ = structure_of(element, 0);
    if (!flatten(*structure_, element, values)) return false;
    for (size_t i = leaves_.size(); i < values.size(); ++i) leaves_.emplace_back(values[i]);
    for (size_t i = 0; i < values.size(); ++i)
      if (!leaves_[i].takes(values[i])) return false;
    for (size_t i = 0; i < values.size(); ++i) leaves_[i].add(values[i]);
    return true;
  }

  nb::object finish(nb::handle make) {
    require(!std::exchange(finished_, true) && !leaves_.empty(), "the stack is finished, or empty");
    StackedLeaf* next = leaves_.data();
    return rebuild(*structure_, next, make);
  }

 private:
  static Structure structure_of(nb::handle value, size_t depth) {
    Structure found;
    if (depth < 8 && PyDict_CheckExact(value.ptr()))
      for (auto [key, item] : nb::borrow<nb::dict>(value))
        found.keys.push_back(nb::borrow(key)), found.parts.push_back(structure_of(item, depth + 1));
    else if (depth < 8 && PyTuple_CheckExact(value.ptr()))
      for (nb::handle item : nb::borrow<nb::tuple>(value)) found.parts.push_back(structure_of(item, depth + 1));
    return found;
  }

  static bool same_key(PyObject* a, PyObject* b) {
    return a == b || (PyUnicode_CheckExact(a) && PyUnicode_CheckExact(b) && !PyUnicode_Compare(a, b));
  }

  bool flatten(const Structure& like, nb::handle value, std::vector<nb::object>& values) const {
    PyObject* given = value.ptr();
    Py_ssize_t count = like.parts.size();
    if (!count) {
      bool ready = plain_array(value) || PyBytes_CheckExact(given) || PyArray_IsScalar(given, Number);
      values.push_back(ready ? nb::borrow(value) : convert_(value));
      return true;
    }
    if (like.keys.empty() ? !PyTuple_CheckExact(given) || PyTuple_GET_SIZE(given) != count
                          : !PyDict_CheckExact(given) || PyDict_GET_SIZE(given) != count)
      return false;
    PyObject *key, *item;
    for (Py_ssize_t i = 0, at = 0; i < count; ++i) {
      if (like.keys.empty())
        item = PyTuple_GET_ITEM(given, i);
      else if (!PyDict_Next(given, &at, &key, &item) || !same_key(key, like.keys[i].ptr()))
        return false;
      if (!flatten(like.parts[i], nb::borrow(item), values)) return false;
    }
    return true;
  }

  static nb::object rebuild(const Structure& like, StackedLeaf*& next, nb::handle make) {
    if (like.parts.empty()) return next++->finish(make);
    nb::list parts;
    for (const Structure& part : like.parts) parts.append(rebuild(part, next, make));
    if (like.keys.empty()) return checked(PyList_AsTuple(parts.ptr()));
    nb::dict named;
    for (size_t i = 0; i < like.keys.size(); ++i) named[like.keys[i]] = parts[i];
    return named;
  }

  nb::object convert_;
  std::optional<Structure> structure_;
  std::vector<StackedLeaf> leaves_;
  bool finished_ = false;
};

}  // namespace

void bind_elements(nb::module_& module) {
  if (PyArray_ImportNumPyAPI()) throw nb::python_error();
  module.def(
      "detach",
      [](nb::handle value, size_t deepest, nb::handle other) {
        return detach(value, 0, std::min<size_t>(deepest, 64), other);
      },
      nb::arg().none(), nb::arg(), nb::arg());
  module.def("pack_arrays", &pack_arrays);
  nb::class_<Stack>(module, "Stack")
      .def(nb::init<nb::object>())
      .def("add", &Stack::add, nb::arg().none())
      .def("finish", &Stack::finish);
}

}  // namespace seqfeed
