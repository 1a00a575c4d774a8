#include "integers.h"

#include <array>

#include "cpu.h"
#include "varints.h"

#ifdef SEQFEED_AVX2
#include <immintrin.h>
#endif

namespace seqfeed {
namespace {

// This many zeros follow the input, and the output has room for as many more values.
constexpr size_t kSlack = 80;

#ifdef SEQFEED_AVX2

// For each set of eight bits, the places of those that are set.
constexpr auto kPlaces = [] {
  std::array<std::array<uint8_t, 8>, 256> places{};
  for (size_t bits = 0; bits < 256; ++bits)
    for (size_t place = 0, count = 0; place < 8; ++place)
      if (bits >> place & 1) places[bits][count++] = place;
  return places;
}();

[[SEQFEED_AVX2]] inline void store(int64_t* out, __m256i values) { std::memcpy(out, &values, 32); }

// Decodes the values, of at most four bytes, that begin at the marked ones of eight bytes.
[[SEQFEED_AVX2]] inline int64_t* decode_marked(const uint8_t* at, uint8_t marks, int64_t* out) {
  // Each lane takes the four bytes from its value's start, and clears those after its end.
  __m256i starts = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(kPlaces[marks].data())));
  __m256i picks = _mm256_add_epi32(_mm256_mullo_epi32(starts, _mm256_set1_epi8(1)),
                                   _mm256_set1_epi32(0x03020100));
  __m256i words = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(at)), picks);
  __m256i ends = _mm256_andnot_si256(words, _mm256_set1_epi8(-128));
  __m256i kept = _mm256_xor_si256(ends, _mm256_sub_epi32(ends, _mm256_set1_epi32(1)));
  words = _mm256_and_si256(_mm256_and_si256(words, kept), _mm256_set1_epi8(127));
  // Pairs of bytes are weighted 1 and 2^7, and then pairs of those 1 and 2^14.
  __m256i halves = _mm256_maddubs_epi16(_mm256_set1_epi16(short(0x8001)), words);
  __m256i values = _mm256_madd_epi16(halves, _mm256_set1_epi32(0x40000001));
  store(out, _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)));
  store(out + 4, _mm256_cvtepu32_epi64(_mm256_extracti128_si256(values, 1)));
  return out + std::popcount(marks);
}

// Looks at 64 bytes at a time, from the start of a value.
[[SEQFEED_AVX2]] void decode_with_avx2(Bytes varints, int64_t* out) {
  const uint8_t *at = varints.data(), *end = at + varints.size();
  while (at < end) {
    uint64_t continued = high_bits_of_64(at), pairs = continued & continued >> 1;
    if (!continued) {
      for (size_t i = 0; i < 64; i += 4)
        store(out + i, _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int32_t>(at + i))));
      at += 64, out += 64;
    } else if (!(pairs & pairs >> 2)) {  // No value has more than four bytes.
      uint64_t starts = ~(continued << 1);
      for (size_t i = 0; i < 56; i += 8) out = decode_marked(at + i, starts >> i, out);
      at += 56 + std::countr_zero(starts >> 56);
    } else {
      size_t whole = std::min<size_t>(std::bit_width(~continued << 1 >> 1), end - at);
      if (!whole) throw Malformed{};
      out += decode_varints({at, whole}, end + kSlack, out);
      at += whole;
    }
  }
}

#endif

// Returns how many values precede the first that is malformed.
size_t decode_all(Bytes varints, size_t count, int64_t* out) {
  try {
#ifdef SEQFEED_AVX2
    if (uses_avx2()) return decode_with_avx2(varints, out), count;
#endif
    return decode_varints(varints, varints.data() + varints.size() + kSlack, out);
  } catch (const Malformed&) {
  }
  size_t good = 0;
  try {
    for (Cursor in(varints); good < count; ++good) out[good] = in.varint();
  } catch (const Malformed&) {
  }
  return good;
}

template <class T>
void narrow(Integers& integers) {
  const auto* wide = reinterpret_cast<const int64_t*>(integers.data.data());
  Buffer<uint8_t> data(integers.count * sizeof(T));
  T* out = reinterpret_cast<T*>(data.data());
  int64_t lost = 0;
  run_fastest([&, count = integers.count] {
    int64_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= wide[i] ^ (out[i] = T(wide[i]));
    lost = bits;
  });
  if (lost) {
    integers.count = std::mismatch(wide, wide + integers.count, out).first - wide;
    integers.misfit = wide[integers.count];
  }
  integers.data = std::move(data);
}

}  // namespace

Integers decode_integers(Buffer<uint8_t> varints, size_t count, IntegerType type) {
  std::memset(varints.room(kSlack), 0, kSlack);
  Integers out;
  auto* wide = reinterpret_cast<int64_t*>(out.data.room(product(count + kSlack, 8)));
  out.count = decode_all(varints.span(), count, wide);
  out.data.commit(8 * out.count);
  if (type.size == 4) type.is_signed ? narrow<int32_t>(out) : narrow<uint32_t>(out);
  if (type.size == 2) type.is_signed ? narrow<int16_t>(out) : narrow<uint16_t>(out);
  if (type.size == 1) type.is_signed ? narrow<int8_t>(out) : narrow<uint8_t>(out);
  return out;
}

}  // namespace seqfeed
