// Many small pieces of files, gathered by one system call.
//
// The files are mapped, but only the operating system touches the maps: it writes the pieces to a
// file in memory, from which they are copied. So a file that is cut fails the call, where reading its
// map here would kill the process. This needs Linux; elsewhere nothing is mapped.
#pragma once

#include <unistd.h>

#include <atomic>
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

  // Counts the pieces that are asked for. Maps pay only in a pass that goes on beyond the first few.
  bool worth_it(size_t pieces) { return (asked_ += pieces) > kFewestPieces; }

  // A file's map, which is empty if it could not be made; or nothing if that has not been tried.
  std::optional<Bytes> find(size_t number);
  Bytes add(size_t number, int descriptor, int64_t size);

  // Copies parts of the maps to `out`, which they must fill. Returns whether that worked.
  bool gather(std::span<const Bytes> parts, std::span<uint8_t> out);

 private:
  class Tray;
  static constexpr size_t kFewestPieces = 2048;
  std::atomic<size_t> asked_ = 0;
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::optional<Bytes>> maps_;
  std::vector<std::unique_ptr<Tray>> idle_;
};

}  // namespace seqfeed
