// CRC-32C, by the processor's instruction where it has one.
#pragma once

#include "support.h"

namespace seqfeed {

uint32_t crc32c(Bytes data, uint32_t previous = 0);
uint32_t crc32c_portable(Bytes data, uint32_t previous = 0);

// False without the instruction, and when SEQFEED_PORTABLE_CRC is set.
bool crc32c_uses_hardware();

// The form in which TFRecord stores a checksum.
inline uint32_t masked_crc(Bytes data) { return std::rotr(crc32c(data), 15) + 0xA282EAD8u; }

}  // namespace seqfeed
