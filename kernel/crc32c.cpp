#include "crc32c.h"

#include <array>
#include <cstdlib>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define HARDWARE __attribute__((target("sse4.2")))
#elif defined(__aarch64__)
#if defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif
#if defined(__clang__)
#define HARDWARE __attribute__((target("crc")))
#else
#define HARDWARE __attribute__((target("+crc")))
#endif
#endif

namespace seqfeed {
namespace {

using Table = std::array<uint32_t, 256>;

// kSlices[k][b] is the effect of the byte b followed by k zero bytes.
constexpr auto kSlices = [] {
  std::array<Table, 8> slices{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78u : 0);
    slices[0][byte] = crc;
  }
  for (size_t k = 1; k < 8; ++k)
    for (size_t byte = 0; byte < 256; ++byte)
      slices[k][byte] = (slices[k - 1][byte] >> 8) ^ slices[0][slices[k - 1][byte] & 0xFF];
  return slices;
}();

uint32_t update_portable(uint32_t crc, const uint8_t* at, size_t size) {
  for (; size >= 8; at += 8, size -= 8) {
    uint64_t word = load<uint64_t>(at) ^ crc;
    crc = 0;
    for (int k = 0; k < 8; ++k) crc ^= kSlices[7 - k][(word >> 8 * k) & 0xFF];
  }
  for (; size; ++at, --size) crc = (crc >> 8) ^ kSlices[0][(crc ^ *at) & 0xFF];
  return crc;
}

#ifdef HARDWARE

#if defined(__x86_64__)
HARDWARE inline uint32_t add8(uint32_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
HARDWARE inline uint32_t add1(uint32_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }
bool has_instruction() { return __builtin_cpu_init(), __builtin_cpu_supports("sse4.2"); }
#else
HARDWARE inline uint32_t add8(uint32_t crc, uint64_t word) {
  asm("crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  return crc;
}
HARDWARE inline uint32_t add1(uint32_t crc, uint32_t byte) {
  asm("crc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(byte));
  return crc;
}
#if defined(__linux__)
bool has_instruction() { return getauxval(AT_HWCAP) & HWCAP_CRC32; }
#else
bool has_instruction() { return true; }  // Every Apple processor has it.
#endif
#endif

// The instruction takes three cycles but can start every cycle, so input is summed in three lanes.
template <size_t kLane>
struct Lanes {
  // Advances a lane's result over the zeros that stand for the following lane.
  static inline const auto kCarry = [] {
    std::array<Table, 4> carry{};
    const uint8_t zeros[kLane] = {};
    for (uint32_t k = 0; k < 4; ++k)
      for (uint32_t byte = 0; byte < 256; ++byte)
        carry[k][byte] = update_portable(byte << 8 * k, zeros, kLane);
    return carry;
  }();

  static uint32_t carried(uint32_t crc) {
    return kCarry[0][crc & 0xFF] ^ kCarry[1][(crc >> 8) & 0xFF] ^ kCarry[2][(crc >> 16) & 0xFF] ^
           kCarry[3][crc >> 24];
  }

  HARDWARE static uint32_t update(uint32_t crc, const uint8_t*& at, size_t& size) {
    for (; size >= 3 * kLane; at += 3 * kLane, size -= 3 * kLane) {
      uint32_t first = 0, second = 0;
      for (size_t i = 0; i < kLane; i += 8) {
        crc = add8(crc, load<uint64_t>(at + i));
        first = add8(first, load<uint64_t>(at + kLane + i));
        second = add8(second, load<uint64_t>(at + 2 * kLane + i));
      }
      crc = carried(carried(crc) ^ first) ^ second;
    }
    return crc;
  }
};

HARDWARE uint32_t update_hardware(uint32_t crc, const uint8_t* at, size_t size) {
  if (size < 8) {
    for (; size; ++at, --size) crc = add1(crc, *at);
    return crc;
  }
  // The odd bytes go first, as one word and without a branch. A sum takes in its state by XOR with
  // the next four bytes, and while that state is zero, zeros in front change nothing.
  size_t odd = (size - 1) % 8 + 1, shift = 64 - 8 * odd;
  crc = add8(0, (load<uint64_t>(at) ^ crc) << shift) ^ uint64_t(crc) >> (8 * odd - 1) >> 1;
  at += odd, size -= odd;
  crc = Lanes<256>::update(crc, at, size);
  crc = Lanes<64>::update(crc, at, size);
  for (; size; at += 8, size -= 8) crc = add8(crc, load<uint64_t>(at));
  return crc;
}

const auto kUpdate =
    has_instruction() && !std::getenv("SEQFEED_PORTABLE_CRC") ? update_hardware : update_portable;
#else
const auto kUpdate = update_portable;
#endif

}  // namespace

uint32_t crc32c(Bytes data, uint32_t previous) {
  return ~kUpdate(~previous, data.data(), data.size());
}

uint32_t crc32c_portable(Bytes data, uint32_t previous) {
  return ~update_portable(~previous, data.data(), data.size());
}

bool crc32c_uses_hardware() { return kUpdate != update_portable; }

}  // namespace seqfeed
