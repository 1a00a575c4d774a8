#include "frames.h"

#include "crc32c.h"

namespace seqfeed {
namespace {

bool checksum_follows(const uint8_t* at, size_t size) {
  return masked_crc({at, size}) == load<uint32_t>(at + size);
}

Frame examine_header(Bytes data, uint64_t max_length, uint64_t& length) {
  length = 0;
  if (data.size() < kHeaderSize) return Frame::kIncomplete;
  if (!checksum_follows(data.data(), 8)) return Frame::kBadLength;
  length = load<uint64_t>(data.data());
  if (length > max_length) return Frame::kTooLong;
  if (data.size() < kFrameOverhead || length > data.size() - kFrameOverhead)
    return Frame::kIncomplete;
  return Frame::kWhole;
}

Frame examine(Bytes data, uint64_t max_length, uint64_t& length) {
  Frame found = examine_header(data, max_length, length);
  if (found != Frame::kWhole) return found;
  return checksum_follows(data.data() + kHeaderSize, length) ? Frame::kWhole : Frame::kBadPayload;
}

void accept(Scan& scan) {
  scan.starts.push(scan.stop + kHeaderSize);
  scan.ends.push(scan.stop + kHeaderSize + scan.length);
  scan.stop += kFrameOverhead + scan.length;
}

uint8_t* put_checked(uint8_t* at, Bytes data) {
  uint32_t checksum = masked_crc(data);
  copy(at, data.data(), data.size());
  copy(at + data.size(), &checksum, 4);
  return at + data.size() + 4;
}

}  // namespace

Scan scan_frames(Bytes data, uint64_t max_length) {
  Scan scan;
  scan.starts.room(data.size() / 256);
  scan.ends.room(data.size() / 256);
  while ((scan.status = examine(data.subspan(scan.stop), max_length, scan.length)) == Frame::kWhole)
    accept(scan);
  return scan;
}

void find_frames(Bytes data, uint64_t max_length, Scan& scan) {
  scan.starts.room((data.size() - scan.stop) / 256);
  scan.ends.room((data.size() - scan.stop) / 256);
  while ((scan.status = examine_header(data.subspan(scan.stop), max_length, scan.length)) == Frame::kWhole)
    accept(scan);
}

size_t sound_payloads(const Texts& payloads) {
  for (size_t i = 0; i < payloads.size(); ++i) {
    Bytes payload = payloads[i];
    require(payloads.rows[i].end + 4 <= payloads.data.size(), "a payload needs its checksum");
    if (!checksum_follows(payload.data(), payload.size())) return i;
  }
  return payloads.size();
}

Scan check_frames(const Texts& frames) {
  Scan scan;
  scan.status = Frame::kWhole;
  for (size_t i = 0; i < frames.size(); ++i) {
    Bytes frame = frames[i];
    scan.stop = frame.data() - frames.data.data();
    scan.status = examine(frame, UINT64_MAX, scan.length);
    if (scan.status == Frame::kWhole && scan.length + kFrameOverhead != frame.size())
      scan.status = Frame::kBadLength;
    if (scan.status != Frame::kWhole) break;
    accept(scan);
  }
  return scan;
}

size_t find_header(Bytes data, uint64_t max_length) {
  size_t at = 0;
  for (; at + kHeaderSize <= data.size(); ++at)
    if (load<uint64_t>(&data[at]) <= max_length && checksum_follows(&data[at], 8)) break;
  return at;
}

Divided<uint8_t> write_frames(const Texts& payloads) {
  size_t total = 0;
  for (size_t i = 0; i < payloads.size(); ++i) total += payloads[i].size() + kFrameOverhead;
  Divided<uint8_t> out;
  out.values.room(total);
  out.offsets.push(0);
  for (size_t i = 0; i < payloads.size(); ++i) {
    Bytes payload = payloads[i];
    uint64_t length = payload.size();
    uint8_t* at = out.values.extend(length + kFrameOverhead);
    put_checked(put_checked(at, {reinterpret_cast<uint8_t*>(&length), 8}), payload);
    out.offsets.push(out.values.size());
  }
  return out;
}

Scan scan_lines(Bytes data) {
  Scan scan;
  while (scan.stop < data.size()) {
    auto* found = static_cast<const uint8_t*>(
        std::memchr(data.data() + scan.stop, '\n', data.size() - scan.stop));
    if (!found) break;
    size_t end = found - data.data();
    scan.starts.push(scan.stop);
    scan.ends.push(end - (end > scan.stop && data[end - 1] == '\r'));
    scan.stop = end + 1;
  }
  return scan;
}

}  // namespace seqfeed
