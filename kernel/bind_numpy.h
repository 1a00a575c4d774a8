// NumPy's C API. Each file that includes this must call PyArray_ImportNumPyAPI before it uses that.
#pragma once

#include "bind.h"

#define NPY_TARGET_VERSION NPY_1_25_API_VERSION  // That of 1.26, the oldest that we run on.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace seqfeed {

// Takes over a new reference, or throws Python's error if there is none.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace seqfeed
