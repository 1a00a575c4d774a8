// Reading indexed frames from anywhere in their files.
#pragma once

#include <vector>

#include "local_file.h"
#include "mapped.h"

namespace seqfeed {

// For each requested record: its file, its number there, and its frame's bytes in that file.
// `offsets` says where each frame goes when they are read into one buffer.
struct Places {
  Buffer<int64_t> files, records, starts, offsets;
};

// Numbers the records of several files consecutively.
class Locator {
 public:
  void add(Rows frames);
  Places locate(Ints numbers) const;

 private:
  std::vector<Rows> files_;
  std::vector<size_t> firsts_{0};
};

struct ReadFailure {
  int64_t file = -1;
  int error = 0;  // errno, or 0 if the file is no longer the one that was found.
};

// Fills row i of `out` from `starts[i]` of `local[files[i]]`. No file stays open afterwards, but
// `maps`, if given, may keep them mapped.
ReadFailure read_places(const std::vector<LocalFile>& local, Ints files, Ints starts,
                        const Rows& rows, std::span<uint8_t> out, MappedFiles* maps);

}  // namespace seqfeed
