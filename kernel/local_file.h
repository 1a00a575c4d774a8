// Reading one version of a file on a disk.
#pragma once

#include <sys/stat.h>

#include <string>

#include "support.h"

namespace seqfeed {

// A file as it was found. LocalVersion in storage/local_reader.py has the same fields and the same rule.
struct LocalFile {
  std::string path;  // Empty if the caller reads this file by other means.
  int64_t size = -1;  // Negative if any version will do.
  int64_t modified = 0;
  uint64_t inode = 0;  // Zero if only the size is to be compared.
  int64_t changed = 0;

  // Makes this stand for what is at the path now, if anything can be seen there.
  void look();
  bool agrees(const struct stat& status) const;
};

// A method that returns false has set errno, to 0 if the file is no longer the one that was found.
class OpenFile {
 public:
  explicit OpenFile(const LocalFile& file);
  OpenFile(const OpenFile&) = delete;
  ~OpenFile();

  bool read(size_t position, std::span<uint8_t> out) const;
  // Ask after reading, so that a write in between is noticed too.
  bool is_unchanged() const;

  const int descriptor;  // Negative, with errno set, if it could not be opened.

 private:
  const LocalFile& file_;
};

}  // namespace seqfeed
