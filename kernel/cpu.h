// Choosing instructions at run time, so that one build serves every processor.
#pragma once

#include <cstdlib>

namespace seqfeed {

#ifdef __x86_64__

#define SEQFEED_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")

// False without the instructions, and when SEQFEED_PORTABLE_LOOPS is set.
inline bool uses_avx2() {
  static const bool found = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                            __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt") &&
                            !std::getenv("SEQFEED_PORTABLE_LOOPS");
  return found;
}

template <class Work>
[[SEQFEED_AVX2, gnu::flatten]] void run_with_avx2(Work& work) {
  work();
}

// Runs `work`, which is compiled twice together with all that it inlines.
template <class Work>
void run_fastest(Work&& work) {
  uses_avx2() ? run_with_avx2(work) : work();
}

#else

inline bool uses_avx2() { return false; }

template <class Work>
void run_fastest(Work&& work) {
  work();
}

#endif

}  // namespace seqfeed
