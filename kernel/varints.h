// Decoding packed varints without a branch for each byte.
#pragma once

#include <algorithm>

#include "wire.h"

namespace seqfeed {

// How many values `decode_varints` may write beyond those that it returns.
constexpr size_t kVarintSlack = 8;

// Joins the low seven bits of each of eight bytes.
inline uint64_t squeeze(uint64_t word) {
  word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
  word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
  return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

// Decodes `run`, whose last byte ends a value, and returns the count. `limit` is the end of the
// buffer around it: whole words are loaded only where they lie before that.
[[gnu::always_inline]] inline size_t decode_varints(Bytes run, const uint8_t* limit, int64_t* out) {
  constexpr uint64_t kHigh = 0x8080808080808080;
  constexpr size_t kWindow = 56;
  const uint8_t *at = run.data(), *end = at + run.size();
  int64_t* first = out;
  if (run.size() - 1 < 8 && limit - at >= 8) {  // Scalars and steps hold a single value.
    uint64_t all = ~uint64_t(0) >> (64 - 8 * run.size()), word = load<uint64_t>(at) & all;
    if ((word & kHigh) == (kHigh & all >> 8)) return *out = squeeze(word), 1;
  }
  while (at < end && size_t(limit - at) >= kWindow + 8) {
    size_t size = std::min<size_t>(end - at, kWindow);
    uint64_t inside = (uint64_t(1) << size) - 1, continued = 0;
    for (size_t i = 0; i < kWindow; i += 8)  // The product gathers each byte's high bit.
      continued |= (load<uint64_t>(at + i) & kHigh) * 0x0002040810204081 >> 56 << i;
    if (!(continued & inside)) {
      for (size_t i = 0; i < size; i += 8) {
        uint8_t bytes[8];
        std::memcpy(bytes, at + i, 8);
        for (size_t k = 0; k < 8; ++k) out[i + k] = bytes[k];
      }
      out += size, at += size;
      continue;
    }
    uint64_t stops = ~continued & inside;
    if (!stops) throw Malformed{};
    size_t start = 0;
    for (; stops; stops &= stops - 1) {
      size_t stop = std::countr_zero(stops), extra = stop - start;
      if (extra < 8) [[likely]]
        *out++ = squeeze(load<uint64_t>(at + start) & ~uint64_t(0) >> (56 - 8 * extra));
      else
        *out++ = Cursor({at + start, end}).varint();
      start = stop + 1;
    }
    at += start;
  }
  for (Cursor in({at, end}); !in.done();) *out++ = in.varint();
  return out - first;
}

}  // namespace seqfeed
