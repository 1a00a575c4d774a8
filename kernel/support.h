// Checked views that every loop in the kernel reads its input through.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>

static_assert(std::endian::native == std::endian::little, "the formats are little-endian");

namespace seqfeed {

using Bytes = std::span<const uint8_t>;
using Ints = std::span<const int64_t>;

// A caller's mistake, which Python sees as ValueError. Bad *data* is reported by return value.
inline void require(bool condition, const char* message) {
  if (!condition) [[unlikely]] throw std::invalid_argument(message);
}

inline size_t product(size_t a, size_t b) {
  size_t result;
  require(!__builtin_mul_overflow(a, b, &result), "a size overflows");
  return result;
}

template <class T>
T load(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

inline void copy(void* to, const void* from, size_t size) {
  if (size) std::memcpy(to, from, size);  // An empty array may have a null address.
}

struct Range {
  size_t begin, end;
  size_t size() const { return end - begin; }
};

// Rows as ranges of `extent` values. Each is checked as it is read rather than once beforehand,
// because another thread may write to the arrays while the GIL is released.
class Rows {
 public:
  Rows() = default;
  Rows(Ints starts, Ints ends, size_t extent) : starts_(starts), ends_(ends), extent_(extent) {
    require(starts.size() == ends.size(), "each row needs a start and an end");
  }
  static Rows from_offsets(Ints offsets, size_t extent) {
    require(!offsets.empty(), "offsets need at least one entry");
    return {offsets.first(offsets.size() - 1), offsets.subspan(1), extent};
  }
  size_t size() const { return starts_.size(); }
  Range operator[](size_t row) const {
    require(row < size(), "a row is out of range");
    Range range{size_t(starts_[row]), size_t(ends_[row])};
    require(range.begin <= range.end && range.end <= extent_,
            "offsets must not decrease or point outside the values");
    return range;
  }
  Rows slice(Range rows) const {
    require(rows.begin <= rows.end && rows.end <= size(), "a row is out of range");
    return {starts_.subspan(rows.begin, rows.size()), ends_.subspan(rows.begin, rows.size()), extent_};
  }

 private:
  Ints starts_, ends_;
  size_t extent_ = 0;
};

// Byte strings that lie in one buffer.
struct Texts {
  Bytes data;
  Rows rows;
  size_t size() const { return rows.size(); }
  Bytes operator[](size_t row) const {
    Range range = rows[row];
    return data.subspan(range.begin, range.size());
  }
};

}  // namespace seqfeed
