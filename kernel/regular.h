// Examples that are laid out as every writer does it, read straight into their columns.
//
// This accepts a record only if the general code in decode.cpp would give the same values for it.
// At anything else it takes back what it added, and that code alone decides what the record means.
#pragma once

#include "decode.h"
#include "shortcuts.h"

namespace seqfeed {

class RegularReader {
 public:
  // `watch`: a key that was not requested is irregular.
  RegularReader(const std::vector<Request>& requests, const Keys& keys, std::span<Column> columns,
                bool watch)
      : keys_(keys), watch_(watch), targets_(requests.size()) {
    if (keys.size() != requests.size() || requests.empty()) patience_ = 0;  // Else ids are indices.
    for (size_t i = 0; i < requests.size(); ++i) targets_[i].prepare(requests[i], columns[i]);
  }

  // `limit` is the end of the buffer around the record.
  [[gnu::always_inline]] bool read(Bytes record, const uint8_t* limit) {
    if (!patience_ || size_t(limit - record.data()) < record.size() + kReach) return false;
    ++record_, filled_ = 0;
    if (read_entries(record, limit)) [[likely]] return patience_ = kPatience, true;
    for (Target& target : targets_)
      if (target.record == record_) target.take_back();
    --patience_;
    return false;
  }

  // Which requests the record that was accepted had a feature for.
  bool filled_all() const { return filled_ == targets_.size(); }
  bool filled(size_t request) const { return targets_[request].record == record_; }

 private:
  static constexpr size_t kReach = 96;  // Whole words are loaded up to here beyond a record.
  static constexpr size_t kPatience = 8;  // After so many irregular records in a row, it gives up.

  struct Target {
    uint64_t head[2] = {1, 1}, mask[2] = {};  // How its entry begins, if its key is short.
    Target* next = this;                      // What followed it last time.
    Column* column;
    size_t key_size, unit, record = 0;
    Kind kind;
    bool fixed;
    size_t old_bytes, old_values;

    void prepare(const Request& request, Column& into) {
      column = &into, key_size = request.key.size(), unit = request.unit;
      fixed = request.layout == Layout::kFixed;
      bool plain = request.in_context && request.layout != Layout::kVaryingSteps && unit;
      kind = plain ? request.kind : kNoKind;
      if (2 + key_size > sizeof head) return;
      uint8_t bytes[sizeof head] = {tag(1, kDelimited), uint8_t(key_size)};
      copy(bytes + 2, request.key.data(), key_size);
      std::memcpy(head, bytes, sizeof head), std::memset(mask, 0xFF, 2 + key_size);
    }

    bool begins(const uint8_t* at) const {
      return !(((load<uint64_t>(at) & mask[0]) ^ head[0]) | ((load<uint64_t>(at + 8) & mask[1]) ^ head[1]));
    }

    void take_back() {
      column->data.truncate(old_bytes);
      if (kind == kBytes) column->strings.truncate(old_values);
      if (kind == kInt64) column->integers = old_values;
      if (!fixed) column->rows.truncate(column->rows.size() - 1);
    }
  };

  // Passes over a tag and a length of one to three bytes. The field must end by `end`.
  [[gnu::always_inline]] static bool open(const uint8_t*& at, const uint8_t* end, uint32_t field,
                                          size_t& size) {
    uint32_t word = load<uint32_t>(at);
    size = word >> 8 & 0x7F, at += 2;
    if (word & 0x8000) {
      size |= (word >> 16 & 0x7F) << 7, ++at;
      if (word & 0x800000) size |= (word >> 24) << 14, ++at;
      if (size >> 21) return false;
    }
    return uint8_t(word) == tag(field, kDelimited) && ptrdiff_t(size) <= end - at;
  }

  [[gnu::always_inline]] static bool open_last(const uint8_t*& at, const uint8_t* end, uint32_t field) {
    size_t size;
    return open(at, end, field, size) && at + size == end;
  }

  [[gnu::always_inline]] bool read_entries(Bytes record, const uint8_t* limit) {
    const uint8_t *at = record.data(), *end = at + record.size();
    if (!open_last(at, end, 1) || at == end) return false;
    for (size_t size; at < end; at += size) {
      if (!open(at, end, 1, size)) return false;
      const uint8_t *inner = at, *stop = at + size;
      Target* target = last_->next;
      if (target->begins(at) && 2 + target->key_size < size) [[likely]] {
        inner += 2 + target->key_size;
      } else {
        size_t key_size;
        if (!open(inner, stop, 1, key_size)) return false;
        int id = keys_.find({inner, key_size});
        inner += key_size;
        if (id == Keys::kAbsent) {
          if (watch_ || !open_last(inner, stop, 2)) return false;
          continue;
        }
        target = last_->next = &targets_[id];
      }
      if (target->record == record_ || !target->kind) return false;
      // Most features are short, and one comparison then checks their three headers.
      const size_t run = stop - inner - kStepHead;
      if (run - 1 < kLongestStep && is_run(inner, 2, target->kind, run) && target->kind != kBytes) {
        inner += kStepHead;
      } else {
        if (!open_last(inner, stop, 2) || !open_last(inner, stop, target->kind)) return false;
        if (target->kind != kBytes && inner != stop && !open_last(inner, stop, 1)) return false;
      }
      last_ = target, target->record = record_, ++filled_;
      if (!append(*target, {inner, stop}, limit)) return false;
    }
    return true;
  }

  // Takes a list of strings or a run of numbers. Whether or not it succeeds, `take_back` undoes it.
  [[gnu::always_inline]] static bool append(Target& target, Bytes list, const uint8_t* limit) {
    Column& column = *target.column;
    const uint8_t *at = list.data(), *end = at + list.size();
    size_t count = 0;
    bool whole = true;
    target.old_bytes = column.data.size();
    if (target.kind == kBytes) {
      target.old_values = column.strings.size();
      at = take_strings(list, limit, column.data, column.strings).data();
      for (size_t size; whole && at < end; at += whole ? size : 0)
        if ((whole = open(at, end, 1, size)))
          column.data.append({at, size}), column.strings.push(column.data.size());
      count = column.strings.size() - target.old_values;
    } else if (target.kind == kFloat) {
      whole = (end - at) % 4 == 0;
      if (whole) copy_run({at, end}, limit, column.data), count = (end - at) / 4;
    } else {
      target.old_values = column.integers;
      whole = at == end || end[-1] < 0x80;
      if (whole) column.integers += count = copy_varints({at, end}, limit, column.data);
    }
    if (target.fixed) return whole && count == target.unit;
    if (target.unit != 1) whole &= count % target.unit == 0, count /= target.unit;
    column.rows.push(column.rows[column.rows.size() - 1] + count);
    return whole;
  }

  const Keys& keys_;
  const bool watch_;
  std::vector<Target> targets_;
  Target* last_ = targets_.data();
  size_t record_ = 0, filled_ = 0;
  size_t patience_ = kPatience;
};

}  // namespace seqfeed
