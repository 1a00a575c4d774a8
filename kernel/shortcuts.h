// Tight loops for values that are laid out as every writer does it.
//
// Each takes as much from the front of its input as is regular, and returns the rest for the general
// code in example.h, which alone decides what is malformed. `limit` is the end of the buffer around
// the input: whole words are loaded only where they lie before that.
#pragma once

#include "example.h"
#include "memory.h"
#include "varints.h"

namespace seqfeed {

constexpr size_t kShortCopy = 32;

// Room is made for the most that the input could hold, which is too much for a long one.
constexpr size_t kLongestShortcut = 1 << 20;

// Where the last element may begin, if `reach` bytes are loaded from its start.
inline const uint8_t* last_start(Bytes input, const uint8_t* limit, size_t reach) {
  size_t room = limit - input.data();
  return input.data() + std::min(input.size(), room < reach ? 0 : room - reach);
}

[[gnu::always_inline]] inline void copy_run(Bytes run, const uint8_t* limit, Buffer<uint8_t>& data) {
  if (run.size() > kShortCopy || size_t(limit - run.data()) < kShortCopy) return data.append(run);
  std::memcpy(data.room(kShortCopy), run.data(), kShortCopy);  // No call, no loop.
  data.commit(run.size());
}

// Appends a run of varints as they are, and returns how many they are. They are counted in the copy,
// which no other thread can change.
[[gnu::always_inline]] inline size_t copy_varints(Bytes run, const uint8_t* limit,
                                                  Buffer<uint8_t>& data) {
  uint8_t* out = data.room(run.size() + 64);
  const bool spare = size_t(limit - run.data()) >= run.size() + 64;
  if (!spare) [[unlikely]] copy(out, run.data(), run.size());
  size_t count = 0, done = 0;
  for (; run.size() - done >= 64; done += 64) {
    if (spare) std::memcpy(out + done, run.data() + done, 64);
    count += std::popcount(~high_bits_of_64(out + done));
  }
  if (spare) std::memcpy(out + done, run.data() + done, 64);
  data.commit(run.size());
  return count + std::popcount(~high_bits_of_64(out + done) & ((uint64_t(1) << (run.size() - done)) - 1));
}

// The short strings of a BytesList.
inline Bytes take_strings(Bytes list, const uint8_t* limit, Buffer<uint8_t>& data,
                          Buffer<int64_t>& offsets) {
  if (list.size() > kLongestShortcut) return list;
  const uint8_t *at = list.data(), *end = at + list.size();
  const uint8_t* last = last_start(list, limit, 2 + kShortCopy);
  size_t size = data.size(), count = 0;
  uint8_t* text = data.room(list.size() + kShortCopy) - size;
  int64_t* ends = offsets.room(list.size() / 2);
  for (; at < last; ++count) {
    size_t length = at[1];
    if (at[0] != tag(1, kDelimited) || length > kShortCopy || length + 2 > size_t(end - at)) break;
    std::memcpy(text + size, at + 2, kShortCopy);
    ends[count] = size += length;
    at += 2 + length;
  }
  data.commit(size - data.size()), offsets.commit(count);
  return {at, end};
}

// What precedes a run of `size` bytes that is a whole Feature in `field`: three tags with lengths.
constexpr size_t kStepHead = 6, kLongestStep = 127 - 4;
inline bool is_run(const uint8_t* at, uint32_t field, Kind kind, uint64_t size) {
  uint64_t tags = tag(field, kDelimited) | tag(kind, kDelimited) << 16 | uint64_t(tag(1, kDelimited)) << 32;
  return (load<uint64_t>(at) & 0xFFFFFFFFFFFF) == tags + 0x000002000400 + size * 0x010001000100;
}

// The steps of a FeatureList that hold `unit` floats each.
inline Bytes take_float_steps(Bytes list, const uint8_t* limit, size_t unit, Buffer<uint8_t>& data,
                              size_t& steps) {
  if (unit - 1 >= kLongestStep / 4) return list;
  const size_t size = 4 * unit, stride = kStepHead + size;
  const uint8_t *at = list.data(), *end = at + list.size();
  const uint8_t* last = last_start(list, limit, stride + kShortCopy);
  uint8_t* out = data.room(list.size() + kShortCopy);
  size_t count = 0;
  for (; at < last && stride <= size_t(end - at) && is_run(at, 1, kFloat, size); ++count) {
    for (size_t i = 0; i < size; i += kShortCopy) std::memcpy(out + i, at + kStepHead + i, kShortCopy);
    at += stride, out += size;
  }
  data.commit(count * size), steps += count;
  return {at, end};
}

// The steps of a FeatureList that hold one integer each, which stays a varint.
inline Bytes take_integer_steps(Bytes list, const uint8_t* limit, Buffer<uint8_t>& data,
                                size_t& steps) {
  const uint8_t *at = list.data(), *end = at + list.size();
  const uint8_t* last = last_start(list, limit, kStepHead + 8);
  uint8_t* out = data.room(list.size() + 8);
  size_t count = 0, done = 0;
  for (; at < last; ++count) {
    size_t size = at[kStepHead - 1];
    uint64_t word = load<uint64_t>(at + kStepHead);
    if (size - 1 >= 8 || kStepHead + size > size_t(end - at) || !is_run(at, 1, kInt64, size) ||
        !is_sole_varint(word, size))
      break;
    std::memcpy(out + done, &word, 8);
    at += kStepHead + size, done += size;
  }
  data.commit(done), steps += count;
  return {at, end};
}

}  // namespace seqfeed
