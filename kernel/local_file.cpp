#include "local_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace seqfeed {
namespace {

int64_t nanoseconds(const timespec& time) {
  return uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

void describe(LocalFile& file, const struct stat& status) {
#ifdef __APPLE__
  const timespec &written = status.st_mtimespec, &touched = status.st_ctimespec;
#else
  const timespec &written = status.st_mtim, &touched = status.st_ctim;
#endif
  file.size = status.st_size, file.inode = status.st_ino;
  file.modified = nanoseconds(written), file.changed = nanoseconds(touched);
}

}  // namespace

void LocalFile::look() {
  struct stat status;
  if (!stat(path.c_str(), &status)) describe(*this, status);
}

bool LocalFile::agrees(const struct stat& status) const {
  LocalFile now;
  describe(now, status);
  if (!S_ISREG(status.st_mode) || (size >= 0 && now.size != size)) return false;
  return !inode || (now.modified == modified && (now.inode == inode || now.changed == changed));
}

// Opening a named pipe would otherwise wait for its writer.
OpenFile::OpenFile(const LocalFile& file)
    : descriptor(open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), file_(file) {}

OpenFile::~OpenFile() {
  if (descriptor >= 0) close(descriptor);
}

bool OpenFile::read(size_t position, std::span<uint8_t> out) const {
  while (!out.empty()) {
    errno = 0;
    ssize_t count = pread(descriptor, out.data(), std::min<size_t>(out.size(), 1 << 30), position);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    position += count;
    out = out.subspan(count);
  }
  return true;
}

bool OpenFile::is_unchanged() const {
  struct stat status;
  errno = 0;
  return !fstat(descriptor, &status) && file_.agrees(status);
}

}  // namespace seqfeed
