// Arrays that own the kernel's memory. A pass makes several for each batch, so they are made by
// NumPy's C API, which takes a tenth of the time of the buffer protocol.
#include "bind_numpy.h"

namespace seqfeed {
namespace {

// An array's base. NumPy lets a user make an array writable again only if its base has a buffer.
struct Owner {
  PyObject_HEAD
  void* block;
  size_t size;
};

PyTypeObject* owner_type;

void free_owner(PyObject* self) {
  deallocate(reinterpret_cast<Owner*>(self)->block);
  PyObject_Free(self);
  Py_DECREF(owner_type);
}

int lend_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  auto* owner = reinterpret_cast<Owner*>(self);
  return PyBuffer_FillInfo(buffer, self, owner->block, owner->size, false, flags);
}

}  // namespace

nb::handle dtype_of(Number number) {
  static const nb::handle dtypes[] = {
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_BOOL)),
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_UINT8)),
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_INT64)),
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_UINT64)),
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_FLOAT64))};
  return dtypes[int(number)];
}

nb::object adopt(void* block, size_t size, nb::handle dtype, std::span<const size_t> shape) {
  Owner* owner = PyObject_New(Owner, owner_type);
  if (owner)
    owner->block = block, owner->size = size;
  else
    deallocate(block);
  nb::object base = checked(reinterpret_cast<PyObject*>(owner));

  auto* description = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  require(PyArray_DescrCheck(dtype.ptr()) && !PyDataType_REFCHK(description), "no plain dtype");
  static_assert(sizeof(size_t) == sizeof(npy_intp));
  dtype.inc_ref();
  nb::object result = checked(PyArray_NewFromDescr(
      &PyArray_Type, description, shape.size(), reinterpret_cast<const npy_intp*>(shape.data()),
      nullptr, block, NPY_ARRAY_CARRAY, nullptr));
  auto* array = reinterpret_cast<PyArrayObject*>(result.ptr());
  require(size_t(PyArray_NBYTES(array)) == size, "the shape does not fit the values");
  if (PyArray_SetBaseObject(array, base.release().ptr())) throw nb::python_error();
  return result;
}

void bind_numpy() {
  if (PyArray_ImportNumPyAPI()) throw nb::python_error();
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(free_owner)},
                                {Py_bf_getbuffer, reinterpret_cast<void*>(lend_buffer)},
                                {}};
  static PyType_Spec spec = {"seqfeed._kernel.Memory", sizeof(Owner), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  owner_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

}  // namespace seqfeed
