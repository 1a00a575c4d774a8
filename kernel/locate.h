// Reading that takes a system call for every few records: indexed frames, and small files.
#pragma once

#include <string>
#include <vector>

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

// A file as it was found. LocalVersion in storage/local_reader.py has the same fields and the same rule.
struct LocalFile {
  std::string path;  // Empty if the caller reads this file by other means.
  int64_t size = -1;  // Negative if any version will do.
  int64_t modified = 0;
  uint64_t inode = 0;  // Zero if only the size is to be compared.
  int64_t changed = 0;
};

struct ReadFailure {
  int64_t file = -1;
  int error = 0;  // errno, or 0 if the file is no longer the one that was found.
};

// Fills row i of `out` from `starts[i]` of `local[files[i]]`. No file stays open afterwards, but
// `maps`, if given, may keep them mapped.
ReadFailure read_places(const std::vector<LocalFile>& local, Ints files, Ints starts,
                        const Rows& rows, std::span<uint8_t> out, MappedFiles* maps);

// The contents of the leading files, up to the first that cannot be read, has changed or is larger
// than `each`, and no further than it takes to pass `total` bytes.
Divided<uint8_t> read_small_files(const std::vector<LocalFile>& files, size_t each, size_t total);

}  // namespace seqfeed
