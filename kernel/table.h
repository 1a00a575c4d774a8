// A hash table from byte strings to their numbers, for vocabularies of millions of values.
#pragma once

#include <optional>
#include <vector>

#include "memory.h"

namespace seqfeed {

// Strings, or with no `rows`, 64-bit integers taken as strings of eight bytes.
struct TableKeys {
  Bytes data;
  std::optional<Rows> rows;

  size_t size() const { return rows ? rows->size() : data.size() / 8; }
  Bytes operator[](size_t i) const {
    Range range = rows ? (*rows)[i] : Range{8 * i, 8 * i + 8};
    return data.subspan(range.begin, range.size());
  }
};

class Table {
 public:
  // Numbers new keys in the order of their first appearance: b, a, b -> 0, 1, 0.
  Buffer<int64_t> add(const TableKeys& keys);
  // Gives each key's number, or -1.
  Buffer<int64_t> find(const TableKeys& keys) const;

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr uint32_t kLong = 9;

  // A key of up to eight bytes is its own `word`, so finding it touches one cache line. A longer
  // one has its hash there, and kLong as its size.
  struct Slot {
    uint64_t word = 0;
    uint32_t size = 0;
    uint32_t number = kFree;
  };

  static Slot summarize(Bytes key);
  size_t home(const Slot& summary) const;
  size_t position(Bytes key, const Slot& summary, size_t at) const;
  Buffer<int64_t> find_integers(Bytes keys) const;
  void grow();

  std::vector<Slot> slots_{16};
  std::vector<uint8_t> long_keys_;
  std::vector<size_t> ends_{0};  // Where each number's bytes end in long_keys_, after a first 0.
};

}  // namespace seqfeed
