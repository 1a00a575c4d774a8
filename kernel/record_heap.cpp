#include "record_heap.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace seqfeed {
namespace {

constexpr size_t kLabel = sizeof(int64_t);
constexpr size_t kAhead = 8;  // Records are asked for so many turns before they are copied.
constexpr size_t kSpareBytes = 3 << 20;

// malloc rounds sizes up like this anyway.
size_t grade_of(size_t size) { return (size + 7) / 16; }
size_t size_of_grade(size_t grade) { return 16 * grade + 8; }

}  // namespace

RecordHeap::~RecordHeap() {
#ifdef __GLIBC__  // It would keep the memory of small blocks, which large arrays cannot use.
  entries_.clear(), spare_ = {};
  if (most_bytes_ > (32 << 20)) malloc_trim(0);
#endif
}

Buffer<int64_t> RecordHeap::add(const std::vector<Texts>& parts, Ints labels) {
  size_t count = 0;
  for (const Texts& part : parts) count += part.size();
  require(labels.size() == count * width_, "the labels do not fit the records");
  Buffer<int64_t> numbers(count);
  std::lock_guard guard(mutex_);
  size_t row = 0;
  for (const Texts& part : parts) {
    for (size_t i = 0; i < part.size(); ++i, ++row) {
      const Bytes record = part[i];
      Memory memory = obtain(width_ * kLabel + record.size());
      for (size_t k = 0; k < width_; ++k) copy(&memory[k * kLabel], &labels[k * count + row], kLabel);
      copy(memory.get() + width_ * kLabel, record.data(), record.size());
      if (unused_ == SIZE_MAX) entries_.push_back({nullptr, SIZE_MAX}), unused_ = entries_.size() - 1;
      numbers[row] = unused_;
      unused_ = std::exchange(entries_[unused_], {std::move(memory), record.size()}).size;
      bytes_ += record.size();
    }
  }
  most_bytes_ = std::max(most_bytes_, bytes_);
  return numbers;
}

RecordHeap::Removed RecordHeap::remove(Ints numbers) {
  std::lock_guard guard(mutex_);
  const size_t count = numbers.size();
  size_t total = 0;
  for (int64_t number : numbers) total += held(number).size;
  require(total <= bytes_, "a record can be removed only once");
  Removed out{{}, Buffer<int64_t>(count * width_)};
  out.records.values.room(total), out.records.offsets.room(count + 1);
  out.records.offsets.push(0);
  for (size_t i = 0; i < count; ++i) {
    if (const size_t later = i + kAhead < count ? numbers[i + kAhead] : SIZE_MAX; later < entries_.size())
      for (size_t at = 0; entries_[later].memory && at < std::min<size_t>(entries_[later].size, 512); at += 64)
        __builtin_prefetch(entries_[later].memory.get() + at);
    Entry& entry = held(numbers[i]);
    for (size_t k = 0; k < width_; ++k) out.labels[k * count + i] = load<int64_t>(&entry.memory[k * kLabel]);
    out.records.values.append({entry.memory.get() + width_ * kLabel, entry.size});
    out.records.offsets.push(out.records.values.size());
    bytes_ -= entry.size;
    give_up(std::move(entry.memory), width_ * kLabel + entry.size);
    entry = {nullptr, std::exchange(unused_, &entry - entries_.data())};
  }
  return out;
}

RecordHeap::Memory RecordHeap::obtain(size_t size) {
  const size_t grade = grade_of(size);
  if (grade >= spare_.size() || spare_[grade].empty()) return Memory(new uint8_t[size_of_grade(grade)]);
  Memory memory = std::move(spare_[grade].back());
  spare_[grade].pop_back(), spare_bytes_ -= size_of_grade(grade);
  return memory;
}

void RecordHeap::give_up(Memory memory, size_t size) {
  if (const size_t grade = grade_of(size); grade < spare_.size() && spare_bytes_ < kSpareBytes)
    spare_[grade].push_back(std::move(memory)), spare_bytes_ += size_of_grade(grade);
}

size_t RecordHeap::bytes() const {
  std::lock_guard guard(mutex_);
  return bytes_;
}

RecordHeap::Entry& RecordHeap::held(int64_t number) {
  require(size_t(number) < entries_.size() && entries_[number].memory, "no record has this number");
  return entries_[number];
}

}  // namespace seqfeed
