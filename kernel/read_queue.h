// Reading and checking plain local files from start to end, just ahead of their consumer.
//
// It stops at anything but whole frames in an unchanged file. The caller then reads on from there
// by the general path, which says what is wrong or finds that the file is compressed.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "crew.h"
#include "frames.h"
#include "local_file.h"

namespace seqfeed {

// Consecutive records: some of one file, or all that are left of several.
struct Piece {
  struct Part {
    size_t file, offset;  // Where it was read from,
    size_t place;         // and to.
    size_t records;
  };
  Buffer<uint8_t> data;
  Scan scan;
  std::vector<Part> parts;  // One for each file.
  Buffer<int64_t> bounds;   // For each part: where each frame starts in its file, and the last ends.
  size_t sound = 0;         // The leading records whose payloads have been checked.
  bool stops = false;       // The last part is followed by something irregular.
};

// One thread at a time may call its methods.
class ReadQueue final : Crew::Queue {
 public:
  // Each file must have its size. The first is read from `offset`.
  ReadQueue(std::shared_ptr<Crew> crew, std::vector<LocalFile> files, size_t offset,
            size_t piece_bytes, uint64_t max_length);
  ~ReadQueue();

  // Whether `take` would return at once.
  bool ready();

  // Returns the next piece, or nothing at the end. It works while it waits.
  std::optional<Piece> take();

 private:
  struct Slot {
    Piece piece;
    size_t bytes = 0;       // What it counts for in the crew.
    bool is_small = false;  // Its time goes into opening files, so more such are read at once.
    bool done = false;
  };

  bool can_begin() const override;
  void work(Crew::Lock& lock) override;
  bool has_next() const { return slots_.empty() ? !can_begin() : slots_.front().done; }
  // Pieces beyond the next. Reading is a fifth of the work, and what waits long leaves the cache.
  size_t most_ahead() const { return crew_->threads / 3; }
  void weigh(Slot& slot, size_t bytes) { crew_->bytes_read += bytes - std::exchange(slot.bytes, bytes); }
  size_t size_of(size_t file) const { return files_[file].size; }
  void read(Piece& piece, const OpenFile& file, size_t number, size_t offset, size_t size) const;

  const std::shared_ptr<Crew> crew_;
  const std::vector<LocalFile> files_;
  const size_t piece_bytes_;
  const uint64_t max_length_;
  size_t file_ = 0, offset_;  // Of the first frame that nobody has begun to read,
  bool known_ = true;         // once the thread before has found where its own frames end.
  std::shared_ptr<OpenFile> open_;  // That file, if some of it has been read.
  std::deque<Slot> slots_;
  bool shared_ = false;  // The consumer reads the first piece alone.
};

}  // namespace seqfeed
