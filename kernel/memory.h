// Memory for the arrays that the kernel returns.
//
// A batch is a few hundred kilobytes that live for a moment. malloc gives such blocks back to the
// system and faults them in again, which costs more than filling them, so freed blocks are kept.
#pragma once

#include <algorithm>
#include <utility>

#include "support.h"

namespace seqfeed {

void* allocate(size_t size);
size_t capacity_of(const void* block);
void deallocate(void* block) noexcept;

// A growing array whose new elements are not initialised, and whose memory Python can take over.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { extend(size); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept { return swap(other), *this; }
  ~Buffer() { deallocate(data_); }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T& operator[](size_t index) const { return data_[index]; }
  std::span<T> span() const { return {data_, size_}; }

  // Returns room for `count` more elements, which `commit` then makes part of the array.
  T* room(size_t count) {
    if (count > capacity_ - size_ || !data_) [[unlikely]] grow(count);
    return data_ + size_;
  }
  void commit(size_t count) { size_ += count; }
  T* extend(size_t count) {
    T* at = room(count);
    commit(count);
    return at;
  }
  void push(T value) { *extend(1) = value; }
  void append(std::span<const T> values) {
    copy(extend(values.size()), values.data(), values.size_bytes());
  }
  void truncate(size_t size) { size_ = std::min(size, size_); }
  T* release() {
    room(0);
    size_ = capacity_ = 0;
    return std::exchange(data_, nullptr);
  }

 private:
  void swap(Buffer& other) {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  [[gnu::noinline]] void grow(size_t count) {
    require(count < SIZE_MAX / 4, "a size overflows");
    T* larger = static_cast<T*>(allocate(product(size_ + std::max(count, size_), sizeof(T))));
    copy(larger, data_, size_ * sizeof(T));
    deallocate(std::exchange(data_, larger));
    capacity_ = capacity_of(larger) / sizeof(T);
  }

  T* data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

// Values and the offsets that divide them into rows.
template <class T>
struct Divided {
  Buffer<T> values;
  Buffer<int64_t> offsets;
};

}  // namespace seqfeed
