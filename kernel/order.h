// Random order as a pure function of a key and a counter.
//
// Saved positions and splits depend on these functions for good: no result may ever change.
#pragma once

#include "memory.h"

namespace seqfeed {

// The finaliser of SplitMix64.
inline uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

inline uint64_t salt_of(uint64_t counter) { return scramble((counter + 1) * 0x9E3779B97F4A7C15); }

// The random number at `counter` of the stream `key`. It can be the key of another stream.
inline uint64_t draw(uint64_t key, uint64_t counter) { return scramble(key ^ salt_of(counter)); }

Buffer<uint64_t> draw_each(uint64_t key, Ints counters);
Buffer<uint64_t> hash_each(uint64_t key, const Texts& strings);

// Like hash_each, but "-12" and "-12.0" have the draw of that integer, and "" has 0.
Buffer<uint64_t> hash_texts(uint64_t key, const Texts& strings);

// A hash of each row of hashes, in which 0 stands for no value. A row without values has 0.
Buffer<uint64_t> fold_hashes(std::span<const uint64_t> hashes, Rows rows);

// What a random permutation of range(size) has at `positions`, without making the rest of it.
Buffer<int64_t> permute(uint64_t key, uint64_t size, Ints positions);

// A shuffle buffer of n slots. At step t a random slot gives up its content and takes input n + t.
// Returns the slot of each of `count` steps.
Buffer<int64_t> choose_slots(uint64_t key, uint64_t slots, uint64_t first_step, size_t count);

// Runs those steps on `held`, putting in `first_input` and its successors. Returns what came out.
Buffer<int64_t> exchange(std::span<int64_t> held, Ints slots, int64_t first_input);

// The input that each slot holds before `step`, found by looking back rather than by replaying.
Buffer<int64_t> held_before(uint64_t key, uint64_t slots, uint64_t step);

}  // namespace seqfeed
