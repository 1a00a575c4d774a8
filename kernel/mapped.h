// Many small pieces of files, gathered by one system call.
//
// The files are mapped, but only the operating system touches the maps: it writes the pieces to a
// file in memory, from which they are copied. So a file that is cut fails the call, where reading its
// map here would kill the process. This needs Linux; elsewhere nothing is mapped.
#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "memory.h"

namespace seqfeed {

// For any number of threads. In a forked child it finds and gathers nothing.
class MappedFiles {
 public:
  MappedFiles();
  ~MappedFiles();

  // A file's map, which is empty if it could not be made; or nothing if that has not been tried.
  std::optional<Bytes> find(size_t number);
  Bytes add(size_t number, int descriptor, int64_t size);

  // Copies parts of the maps to `out`, which they must fill. Returns whether that worked.
  bool gather(std::span<const Bytes> parts, std::span<uint8_t> out);

 private:
  class Tray;
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::optional<Bytes>> maps_;
  std::vector<std::unique_ptr<Tray>> idle_;
};

}  // namespace seqfeed
