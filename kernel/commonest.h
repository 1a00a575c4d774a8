// Counting values in bounded memory, after Misra and Gries.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "memory.h"

namespace seqfeed {

// A number is known by its bits. A string is known by its size and a 64-bit word, which up to
// eight bytes is the string itself and beyond that a hash; only its first bytes are kept.
class Commonest {
 public:
  static constexpr size_t kKeptBytes = 80;

  struct Item {
    uint64_t word = 0, count = 0;  // A count of 0 marks a free slot.
    uint32_t size = 0, start = 0;
  };

  size_t size() const { return used_; }
  // No count is too high, or too low by more than this.
  uint64_t error() const { return error_; }

  Bytes beginning(const Item& item) const {
    return Bytes(text_.span()).subspan(item.start, std::min<size_t>(item.size, kKeptBytes));
  }

  // Returns whether the value is new.
  [[gnu::always_inline]] bool add(uint64_t word, uint32_t size, Bytes text, uint64_t count = 1) {
    if (slots_.empty()) [[unlikely]] resize(4);
    Item& slot = slot_of(word, size);
    if (slot.count) [[likely]] return slot.count += count, false;
    insert(slot, {word, count, size, uint32_t(text_.size())}, text);
    return true;
  }

  [[gnu::always_inline]] bool add(Bytes text) { return add(word_of(text), text.size(), text); }

  void merge(const Commonest& other) {
    // Once the counts are inexact anyway, values that came only once are not worth a look-up.
    uint64_t ignored = error_ && other.used_ > 0;
    // Items come in the order of their hashes, which would pile up in a smaller table.
    if (!ignored) reserve(other.used_);
    for (const Item& item : other.slots_)
      if (item.count > ignored) add(item.word, item.size, other.beginning(item), item.count);
    error_ += other.error_ + ignored;
  }

  void reserve(size_t values) {
    if (2 * values > slots_.size()) resize(std::bit_ceil(2 * values));
  }

  // Beyond `most` values, takes the same amount from every count so that at most half remain.
  void limit(size_t most) {
    if (used_ <= most) return;
    std::vector<Item> items = this->items();
    auto cut = items.begin() + most / 2;
    std::nth_element(items.begin(), cut, items.end(), [](auto& a, auto& b) { return a.count > b.count; });
    Commonest kept;
    kept.error_ = error_ + cut->count;
    kept.reserve(most);
    for (const Item& item : slots_)
      if (item.count > cut->count) kept.add(item.word, item.size, beginning(item), item.count - cut->count);
    *this = std::move(kept);
  }

  std::vector<Item> items() const {
    std::vector<Item> items;
    for (const Item& item : slots_)
      if (item.count) items.push_back(item);
    return items;
  }

 private:
  static uint64_t mix(uint64_t a, uint64_t b) {
    auto wide = __uint128_t(a ^ 0x2D358DCCAA6C78A5) * (b ^ 0x9E3779B97F4A7C15);
    return uint64_t(wide) ^ uint64_t(wide >> 64);
  }

  [[gnu::always_inline]] static uint64_t word_of(Bytes text) {
    const uint8_t* at = text.data();
    size_t size = text.size();
    if (size > 8) {
      uint64_t hash = 0;
      for (; size > 16; at += 16, size -= 16)
        hash = std::rotl(hash, 23) + mix(load<uint64_t>(at) + hash, load<uint64_t>(at + 8));
      const uint8_t* first = size >= 8 ? at : at + size - 8;
      return hash + mix(load<uint64_t>(first) + hash, load<uint64_t>(at + size - 8));
    }
    if (size >= 4) return load<uint32_t>(at) | uint64_t(load<uint32_t>(at + size - 4)) << 32;
    return size ? at[0] | at[size / 2] << 8 | at[size - 1] << 16 : 0;
  }

  [[gnu::always_inline]] Item& slot_of(uint64_t word, uint32_t size) {
    for (size_t at = mix(word, size) * 0x9E3779B97F4A7C15 >> 32;; ++at) {
      Item& slot = slots_[at &= mask_];
      if (!slot.count || (slot.word == word && slot.size == size)) return slot;
    }
  }

  [[gnu::noinline]] void insert(Item& slot, Item item, Bytes text) {
    slot = item;
    if (!text.empty()) text_.append(text.first(std::min(text.size(), kKeptBytes)));
    if (2 * ++used_ > slots_.size()) resize(2 * slots_.size());
  }

  [[gnu::noinline]] void resize(size_t size) {
    std::vector<Item> old = std::exchange(slots_, std::vector<Item>(size));
    mask_ = size - 1;
    for (const Item& item : old)
      if (item.count) slot_of(item.word, item.size) = item;
  }

  std::vector<Item> slots_;
  Buffer<uint8_t> text_;
  size_t used_ = 0, mask_ = 0;
  uint64_t error_ = 0;
};

}  // namespace seqfeed
