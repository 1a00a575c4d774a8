// The protobuf wire format, read through one bounds-checked cursor.
#pragma once

#include "support.h"

namespace seqfeed {

struct Malformed {};

enum Wire : uint32_t { kVarint, kFixed64, kDelimited, kGroup, kGroupEnd, kFixed32 };

constexpr uint32_t tag(uint32_t field, Wire wire) { return field << 3 | wire; }

class Cursor {
 public:
  static constexpr int kMaxGroupDepth = 100;  // As in protobuf.

  Cursor() = default;
  explicit Cursor(Bytes data) : at_(data.data()), end_(data.data() + data.size()) {}

  bool done() const { return at_ == end_; }
  size_t left() const { return end_ - at_; }
  Bytes rest() const { return {at_, end_}; }

  // Protobuf takes ten bytes for a value, but only five for a tag or a length.
  template <int kMostBytes = 10>
  uint64_t varint() {
    if (at_ != end_ && *at_ < 0x80) [[likely]] return *at_++;
    uint64_t value = 0;
    for (int shift = 0; shift < 7 * kMostBytes && at_ != end_; shift += 7) {
      uint8_t byte = *at_++;
      value |= uint64_t(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    throw Malformed{};
  }

  uint32_t next_tag() {
    uint64_t value = varint<5>();
    if (value < 8 || value > UINT32_MAX) [[unlikely]] throw Malformed{};
    return value;
  }

  Bytes bytes(uint64_t size) {
    if (size > left()) [[unlikely]] throw Malformed{};
    at_ += size;
    return {at_ - size, at_};
  }

  Bytes delimited() { return bytes(varint<5>()); }

  // Passes over the value of a field that the message does not define. The cursor goes in and out
  // by value, so that callers can keep theirs in registers.
  void skip(uint32_t found) { *this = skipped(*this, found, 0); }

 private:
  [[gnu::noinline]] static Cursor skipped(Cursor in, uint32_t found, int depth) {
    switch (found & 7) {
      case kVarint: return in.varint(), in;
      case kFixed64: return in.bytes(8), in;
      case kDelimited: return in.delimited(), in;
      case kFixed32: return in.bytes(4), in;
      case kGroup:
        if (depth == kMaxGroupDepth) break;
        for (uint32_t inner; (inner = in.next_tag()) != tag(found >> 3, kGroupEnd);)
          in = skipped(in, inner, depth + 1);
        return in;
    }
    throw Malformed{};
  }

  const uint8_t *at_ = nullptr, *end_ = nullptr;
};

// Calls `visit` with each occurrence of a length-delimited field.
template <class Visit>
[[gnu::always_inline]] inline void each_field(Bytes message, uint32_t field, Visit&& visit) {
  for (Cursor in(message); !in.done();) {
    uint32_t found = in.next_tag();
    if (found == tag(field, kDelimited)) [[likely]]
      visit(in.delimited());
    else
      in.skip(found);
  }
}

}  // namespace seqfeed
