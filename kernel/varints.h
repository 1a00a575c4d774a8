// Decoding packed varints without a branch for each byte.
#pragma once

#include <algorithm>

#include "wire.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace seqfeed {

// How many values `decode_varints` may write beyond those that it returns.
constexpr size_t kVarintSlack = 16;
constexpr uint64_t kHighBits = 0x8080808080808080;

// Joins the low seven bits of each of eight bytes.
inline uint64_t squeeze(uint64_t word) {
  word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
  word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
  return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
}

// Whether the first `size` of eight bytes, one or more, are a single varint.
[[gnu::always_inline]] inline bool is_sole_varint(uint64_t word, size_t size) {
  uint64_t high = kHighBits >> (64 - 8 * size);
  return (word & high) == high >> 8;
}

#ifdef __SSE2__

// The high bit of each of 16 bytes.
inline uint64_t high_bits(const uint8_t* at) { return _mm_movemask_epi8(load<__m128i>(at)); }

// 16 bytes as as many values.
inline void widen(const uint8_t* at, int64_t* out) {
  const __m128i zero = _mm_setzero_si128(), bytes = load<__m128i>(at);
  auto put = [&](__m128i quad) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_unpacklo_epi32(quad, zero));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 2), _mm_unpackhi_epi32(quad, zero));
    out += 4;
  };
  __m128i low = _mm_unpacklo_epi8(bytes, zero), high = _mm_unpackhi_epi8(bytes, zero);
  put(_mm_unpacklo_epi16(low, zero)), put(_mm_unpackhi_epi16(low, zero));
  put(_mm_unpacklo_epi16(high, zero)), put(_mm_unpackhi_epi16(high, zero));
}

#else

inline uint64_t high_bits(const uint8_t* at) {
  auto of = [](uint64_t word) { return (word & kHighBits) * 0x0002040810204081 >> 56; };
  return of(load<uint64_t>(at)) | of(load<uint64_t>(at + 8)) << 8;
}

inline void widen(const uint8_t* at, int64_t* out) {
  uint8_t bytes[16];
  std::memcpy(bytes, at, 16);
  for (size_t i = 0; i < 16; ++i) out[i] = bytes[i];
}

#endif

[[gnu::always_inline]] inline uint64_t high_bits_of_64(const uint8_t* at) {
  return high_bits(at) | high_bits(at + 16) << 16 | high_bits(at + 32) << 32 |
         high_bits(at + 48) << 48;
}

// Decodes `run`, whose last byte ends a value, and returns the count. `limit` is the end of the
// buffer around it: whole words are loaded only where they lie before that.
[[gnu::always_inline]] inline size_t decode_varints(Bytes run, const uint8_t* limit, int64_t* out) {
  constexpr size_t kWindow = 63, kReach = kWindow + 8;
  const uint8_t *at = run.data(), *end = at + run.size();
  int64_t* first = out;
  while (at < end && size_t(limit - at) >= kReach) {
    size_t size = std::min<size_t>(end - at, kWindow);
    uint64_t inside = (uint64_t(1) << size) - 1;
    uint64_t continued = inside & high_bits_of_64(at);
    if (!continued) {
      for (size_t i = 0; i < size; i += 16) widen(at + i, out + i);
      out += size, at += size;
      continue;
    }
    uint64_t stops = continued ^ inside, pairs = continued & continued >> 1;
    if (!stops) throw Malformed{};
    size_t start = 0;
    if (!(pairs & pairs >> 2)) {  // No value has more than four bytes.
      for (; stops; stops &= stops - 1) {
        uint32_t word = load<uint32_t>(at + start), ends = ~word & uint32_t(kHighBits);
        word &= ends ^ (ends - 1);
        word = (word & 0x007F007F) | (word & 0x7F007F00) >> 1;
        *out++ = (word & 0x3FFF) | word >> 16 << 14;
        start = std::countr_zero(stops) + 1;
      }
    }
    for (; stops; stops &= stops - 1) {
      size_t stop = std::countr_zero(stops), extra = stop - start;
      if (extra < 8) [[likely]]
        *out++ = squeeze(load<uint64_t>(at + start) & ~uint64_t(0) >> (56 - 8 * extra));
      else if (extra < 10)  // Hashes and negative numbers. A tenth byte gives only one bit.
        *out++ = squeeze(load<uint64_t>(at + start)) | uint64_t(at[start + 8] & 0x7F) << 56 |
                 uint64_t(at[stop] & (extra - 8)) << 63;
      else
        throw Malformed{};
      start = stop + 1;
    }
    at += start;
  }
  for (Cursor in({at, end}); !in.done();) *out++ = in.varint();
  return out - first;
}

}  // namespace seqfeed
