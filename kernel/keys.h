// Feature names, numbered in the order in which they were added.
#pragma once

#include <string>
#include <vector>

#include "example.h"

namespace seqfeed {

class Keys {
 public:
  static constexpr int kAbsent = -1;

  size_t size() const { return names_.size(); }
  const std::string& operator[](size_t id) const { return names_[id]; }

  [[gnu::always_inline]] int find(Bytes name) const { return slots_[slot_of(name, Print(name))].id; }

  [[gnu::always_inline]] int add(Bytes name) {
    int id = find(name);
    return id == kAbsent ? add_new(name) : id;
  }

 private:
  int add_new(Bytes name) {
    names_.emplace_back(text(name));
    bool crowded = 8 * size() > slots_.size();  // Sparse, so that most misses take one probe.
    if (crowded) slots_.assign(4 * slots_.size(), {});
    for (size_t id = crowded ? 0 : size() - 1; id < size(); ++id) {
      Bytes stored = bytes_of(names_[id]);
      slots_[slot_of(stored, Print(stored))] = {Print(stored), int(id)};
    }
    return size() - 1;
  }

  // Up to 16 bytes, a name's size and its two ends are the name.
  struct Print {
    uint64_t head = 0, tail = 0;
    size_t size = 0;

    Print() = default;
    explicit Print(Bytes name) : size(name.size()) {
      const uint8_t* at = name.data();
      if (size >= 8)
        head = load<uint64_t>(at), tail = load<uint64_t>(at + size - 8);
      else if (size >= 4)
        head = load<uint32_t>(at), tail = load<uint32_t>(at + size - 4);
      else if (size)
        head = at[0] | at[size / 2] << 8, tail = at[size - 1];
    }
    bool operator==(const Print&) const = default;
  };

  struct Slot {
    Print print;
    int id = kAbsent;
  };

  static uint64_t fold(uint64_t value) {
    auto wide = __uint128_t(value) * 0x9E3779B97F4A7C15;
    return uint64_t(wide) ^ uint64_t(wide >> 64);
  }

  [[gnu::always_inline]] size_t slot_of(Bytes name, const Print& print) const {
    uint64_t hash = fold(print.head + print.size) ^ print.tail;
    for (size_t i = 8; i + 8 < name.size(); i += 8) hash = fold(hash) ^ load<uint64_t>(&name[i]);
    for (size_t at = fold(hash);; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.id == kAbsent) return at;
      if (slot.print == print && (print.size <= 16 || names_[slot.id] == text(name))) return at;
    }
  }

  std::vector<std::string> names_;
  std::vector<Slot> slots_{128};
};

// For each key, its value in each part of the record being read.
class Sightings {
 public:
  void resize(size_t keys) { slots_.resize(2 * keys); }
  void next_record() { ++record_; }
  // Returns whether this is the key's first entry in this part of the record.
  bool note(int key, Part part, const Value& value) {
    Slot& slot = slots_[2 * key + part];
    bool first = slot.record != record_;
    slot = {value, record_};
    return first;
  }
  const Value* find(int key, Part part) const {
    const Slot& slot = slots_[2 * key + part];
    return slot.record == record_ ? &slot.value : nullptr;
  }

 private:
  struct Slot {
    Value value;
    size_t record = 0;
  };
  std::vector<Slot> slots_;
  size_t record_ = 0;
};

}  // namespace seqfeed
