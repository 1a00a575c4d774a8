// What the binding files share: arrays in, arrays out, and the GIL. Only they know nanobind.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <string>

#include "memory.h"

namespace seqfeed {

namespace nb = nanobind;

template <class T>
using Array = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using ByteArray = Array<const uint8_t>;
using IntArray = Array<const int64_t>;

template <class T>
std::span<T> view(const Array<T>& array) {
  require(reinterpret_cast<uintptr_t>(array.data()) % alignof(T) == 0, "an array is not aligned");
  return {array.data(), array.shape(0)};
}

inline Bytes view(const nb::bytes& value) {
  return {static_cast<const uint8_t*>(value.data()), value.size()};
}

inline Rows rows_of(const IntArray& offsets, size_t extent) {
  return Rows::from_offsets(view(offsets), extent);
}

inline Texts texts(const ByteArray& data, const IntArray& offsets) {
  return {view(data), rows_of(offsets, data.size())};
}

inline Texts texts(const ByteArray& data, const IntArray& starts, const IntArray& ends) {
  return {view(data), Rows(view(starts), view(ends), data.size())};
}

inline std::string string_of(const nb::bytes& value) { return {value.c_str(), value.size()}; }
inline nb::bytes to_bytes(const std::string& value) { return nb::bytes(value.data(), value.size()); }

enum class Number { kBool, kByte, kInt64, kUint64, kDouble };
nb::handle dtype_of(Number number);

// A NumPy array that takes over `size` bytes from `allocate`, which its shape must fill.
nb::object adopt(void* block, size_t size, nb::handle dtype, std::span<const size_t> shape);

template <class T>
nb::object to_numpy(Buffer<T>& buffer, nb::handle dtype, std::span<const size_t> shape) {
  size_t size = buffer.size() * sizeof(T);
  return adopt(buffer.release(), size, dtype, shape);
}

template <class T>
nb::object to_numpy(Buffer<T>& buffer) {
  static_assert(std::is_same_v<T, uint8_t> || sizeof(T) == 8);
  Number number = sizeof(T) == 1                ? Number::kByte
                  : std::is_floating_point_v<T> ? Number::kDouble
                  : std::is_signed_v<T>         ? Number::kInt64
                                                : Number::kUint64;
  size_t shape[] = {buffer.size()};
  return to_numpy(buffer, dtype_of(number), shape);
}

template <class T>
nb::object to_numpy(Buffer<T>&& buffer) {
  return to_numpy(buffer);
}

template <class T>
nb::tuple to_numpy(Divided<T>&& divided) {
  return nb::make_tuple(to_numpy(divided.values), to_numpy(divided.offsets));
}

// Runs `work`, which touches about `bytes` of memory, without the GIL. Short work keeps the GIL:
// getting it back from a busy thread takes milliseconds.
template <class Work>
auto unlocked(size_t bytes, Work&& work) {
  if (bytes < (32 << 10)) return work();
  std::optional<decltype(work())> result;
  std::exception_ptr error;
  PyThreadState* state = PyEval_SaveThread();
  try {
    result.emplace(work());
  } catch (...) {
    error = std::current_exception();
  }
  // During exit, Python ends a daemon thread that asks for the GIL by unwinding its stack, which
  // would abort the process in nanobind's handlers. Such a thread waits here instead.
  struct Parked {
    bool armed = true;
    ~Parked() {
      while (armed) pause();
    }
  } parked;
  PyEval_RestoreThread(state);
  parked.armed = false;
  if (error) std::rethrow_exception(error);
  return std::move(*result);
}

}  // namespace seqfeed
