// Every constant and rotation here is fixed by the definition of Fingerprint64.
#include "farmhash.h"

#include <charconv>
#include <utility>

namespace seqfeed {
namespace {

using std::rotr;
using Word = uint64_t;

constexpr Word kPrime0 = 0xc3a5c85c97cb3127;
constexpr Word kPrime1 = 0xb492b66fbe98f273;
constexpr Word kPrime2 = 0x9ae16a3b2f90404f;
constexpr size_t kBlock = 64;

Word word(const uint8_t* at) { return load<Word>(at); }
Word fold(Word value) { return value ^ (value >> 47); }

Word combine(Word first, Word second, Word factor) {
  return fold((second ^ fold((first ^ second) * factor)) * factor) * factor;
}

Word factor_for(size_t size) { return kPrime2 + 2 * size; }

Word up_to_16(const uint8_t* text, size_t size) {
  if (size == 0) return kPrime2;
  if (size < 4) {
    Word front = text[0] + (Word(text[size / 2]) << 8), back = size + (Word(text[size - 1]) << 2);
    return fold((front * kPrime2) ^ (back * kPrime0)) * kPrime2;
  }
  Word factor = factor_for(size);
  if (size < 8) {
    Word front = load<uint32_t>(text), back = load<uint32_t>(text + size - 4);
    return combine(size + (front << 3), back, factor);
  }
  Word front = word(text) + kPrime2, back = word(text + size - 8);
  return combine(rotr(back, 37) * factor + front, (rotr(front, 25) + back) * factor, factor);
}

// One round takes two words from the front of a text and two from its back.
struct Round {
  Word spread, hash;
  Round(Word first, Word second, Word last, Word before_last, Word salt, Word factor)
      : spread(rotr(first + second, 43) + rotr(last, 30) + before_last),
        hash(combine(spread, first + rotr(second + salt, 18) + last, factor)) {}
};

Word up_to_64(const uint8_t* text, size_t size) {
  const uint8_t* end = text + size;
  Word factor = factor_for(size), first = word(text) * (size <= 32 ? kPrime1 : kPrime2);
  Round outer(first, word(text + 8), word(end - 8) * factor, word(end - 16) * kPrime2, kPrime2,
              factor);
  if (size <= 32) return outer.hash;
  Round inner(word(text + 16) * factor, word(text + 24), (outer.spread + word(end - 32)) * factor,
              (outer.hash + word(end - 24)) * factor, first, factor);
  return inner.hash;
}

// What is kept of one half of each block.
struct Half {
  Word low = 0, high = 0;

  static Half of(const uint8_t* at, Word seed, Word other_seed) {
    Word start = seed + word(at), last = word(at + 24);
    Word sum = start + word(at + 8) + word(at + 16);
    return {sum + last, rotr(other_seed + start + last, 21) + rotr(sum, 44) + start};
  }
};

struct State {
  Word x, y, z;
  Half front, back;

  void absorb(const uint8_t* block, Word factor, Word weight) {
    x = (rotr(x + y + front.low + word(block + 8), 37) * factor) ^ (back.high * weight);
    y = rotr(y + front.high + word(block + 48), 42) * factor + front.low * weight + word(block + 40);
    z = rotr(z + back.low, 33) * factor;
    front = Half::of(block, front.high * factor, x + back.low);
    back = Half::of(block + 32, z + back.high, y + word(block + 16));
    std::swap(x, z);
  }
};

Word beyond_64(const uint8_t* text, size_t size) {
  constexpr Word seed = 81, y = seed * kPrime1 + 113;
  State state{seed * kPrime2 + word(text), y, fold(y * kPrime2 + 113) * kPrime2, {}, {}};
  for (size_t at = 0; at + kBlock < size; at += kBlock) state.absorb(text + at, kPrime1, 1);

  // The last block is the last 64 bytes, and so may overlap the one before.
  Word factor = kPrime1 + 2 * (state.z & 0xff);
  state.back.low += (size - 1) % kBlock;
  state.front.low += state.back.low;
  state.back.low += state.front.low;
  state.absorb(text + size - kBlock, factor, 9);
  Word low = combine(state.front.low, state.back.low, factor) + fold(state.y) * kPrime0 + state.z;
  return combine(low, combine(state.front.high, state.back.high, factor) + state.x, factor);
}

Word fingerprint(const uint8_t* text, size_t size) {
  if (size <= 16) return up_to_16(text, size);
  return size <= kBlock ? up_to_64(text, size) : beyond_64(text, size);
}

}  // namespace

Buffer<uint64_t> fingerprint_texts(const Texts& texts) {
  Buffer<uint64_t> hashes(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    Bytes text = texts[i];
    hashes[i] = fingerprint(text.data(), text.size());
  }
  return hashes;
}

Buffer<uint64_t> fingerprint_integers(Ints integers) {
  Buffer<uint64_t> hashes(integers.size());
  for (size_t i = 0; i < integers.size(); ++i) {
    char digits[20];  // The sign and 19 digits.
    char* end = std::to_chars(digits, digits + sizeof digits, integers[i]).ptr;
    hashes[i] = fingerprint(reinterpret_cast<const uint8_t*>(digits), size_t(end - digits));
  }
  return hashes;
}

}  // namespace seqfeed
