// Records that come and go in any order. Each has memory of its own, so none pins its neighbours.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "memory.h"

namespace seqfeed {

class RecordHeap {
 public:
  struct Removed {
    Divided<uint8_t> records;
    Buffer<int64_t> labels;
  };

  // Each record has `width` labels. In an array, all the first labels come before all the second.
  explicit RecordHeap(size_t width) : width_(width) { require(width < 256, "too many labels"); }
  ~RecordHeap();

  // Copies the records, and returns a number for each. Numbers of removed records are used again.
  Buffer<int64_t> add(const std::vector<Texts>& parts, Ints labels);
  Removed remove(Ints numbers);

  size_t bytes() const;

 private:
  using Memory = std::unique_ptr<uint8_t[]>;
  struct Entry {
    Memory memory;  // The labels, then the record.
    size_t size;    // Of the record; without memory, the next unused entry.
  };

  Entry& held(int64_t number);
  // The memory of short records that have just left is kept for the next, which is quicker.
  Memory obtain(size_t size);
  void give_up(Memory memory, size_t size);

  const size_t width_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::array<std::vector<Memory>, 128> spare_;
  size_t unused_ = SIZE_MAX, bytes_ = 0, most_bytes_ = 0, spare_bytes_ = 0;
};

}  // namespace seqfeed
