// TFRecord frames: a length, its checksum, the payload, its checksum.
#pragma once

#include <vector>

#include "memory.h"

namespace seqfeed {

constexpr size_t kHeaderSize = 12, kFrameOverhead = 16;

enum class Frame { kWhole, kIncomplete, kBadLength, kBadPayload, kTooLong };

// Payloads of consecutive whole frames, and the first frame that is not one of them.
struct Scan {
  Buffer<int64_t> starts, ends;
  size_t stop = 0;
  Frame status = Frame::kIncomplete;
  uint64_t length = 0;  // What that frame's header says, if its checksum holds.

  Rows rows(size_t extent) const { return {starts.span(), ends.span(), extent}; }
};

Scan scan_frames(Bytes data, uint64_t max_length);

// The two halves of that. The first goes on from `scan.stop`, and looks at no payload. The second
// counts the leading payloads that their checksums follow.
void find_frames(Bytes data, uint64_t max_length, Scan& scan);
size_t sound_payloads(const Texts& payloads);

// Scans frames whose places are known, up to the first that does not fill its place exactly.
Scan check_frames(const Texts& frames);

// The first position with a plausible header, or else the first with too few bytes to tell.
size_t find_header(Bytes data, uint64_t max_length);

Divided<uint8_t> write_frames(const Texts& payloads);

// Lines without their ends (LF or CRLF). `stop` is where the first unfinished line starts.
Scan scan_lines(Bytes data);

}  // namespace seqfeed
