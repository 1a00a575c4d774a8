#include "mapped.h"

#include <sys/mman.h>
#include <sys/uio.h>

namespace seqfeed {
namespace {

constexpr size_t kTrayBytes = 256 << 10, kMostParts = 1024;  // IOV_MAX

Bytes map(int descriptor, size_t size) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  return address == MAP_FAILED ? Bytes{} : Bytes{static_cast<const uint8_t*>(address), size};
}

void unmap(Bytes map) {
  if (!map.empty()) munmap(const_cast<uint8_t*>(map.data()), map.size());
}

}  // namespace

#ifdef __linux__

// The file in memory. One thread uses it at a time.
class MappedFiles::Tray {
 public:
  Tray() : descriptor_(memfd_create("seqfeed", MFD_CLOEXEC)) {
    if (descriptor_ >= 0) contents_ = map(descriptor_, kTrayBytes);
  }
  ~Tray() {
    unmap(contents_);
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool gather(std::span<const Bytes> parts, std::span<uint8_t> out) const {
    iovec pieces[kMostParts];
    while (!parts.empty()) {
      size_t count = 0, size = 0;
      for (; count < std::min(parts.size(), kMostParts); ++count) {
        Bytes part = parts[count];
        if (part.size() > contents_.size() - size) break;
        // A prefetch never faults, and lets the cache misses overlap.
        for (size_t i = 0; i < std::min<size_t>(part.size(), 320); i += 64)
          __builtin_prefetch(part.data() + i, 0, 2);
        pieces[count] = {const_cast<uint8_t*>(part.data()), part.size()};
        size += part.size();
      }
      require(size <= out.size(), "the parts do not fit");
      if (!count || pwritev(descriptor_, pieces, count, 0) != ssize_t(size)) return false;
      copy(out.data(), contents_.data(), size);
      parts = parts.subspan(count), out = out.subspan(size);
    }
    return true;
  }

 private:
  int descriptor_;
  Bytes contents_;
};

constexpr bool kCanGather = true;

#else

class MappedFiles::Tray {
 public:
  bool gather(std::span<const Bytes>, std::span<uint8_t>) const { return false; }
};

constexpr bool kCanGather = false;

#endif

MappedFiles::MappedFiles() = default;

MappedFiles::~MappedFiles() {
  if (process_ != getpid()) {  // Another thread may have been changing these at the fork.
    std::construct_at(&maps_), std::construct_at(&idle_);
    return;
  }
  for (const auto& each : maps_) unmap(each.value_or(Bytes{}));
}

std::optional<Bytes> MappedFiles::find(size_t number) {
  if (!kCanGather || process_ != getpid()) return Bytes{};
  std::lock_guard guard(mutex_);
  return number < maps_.size() ? maps_[number] : std::nullopt;
}

Bytes MappedFiles::add(size_t number, int descriptor, int64_t size) {
  std::lock_guard guard(mutex_);
  maps_.resize(std::max(maps_.size(), number + 1));
  if (!maps_[number]) maps_[number] = size > 0 ? map(descriptor, size) : Bytes{};
  return *maps_[number];
}

bool MappedFiles::gather(std::span<const Bytes> parts, std::span<uint8_t> out) {
  if (process_ != getpid()) return false;
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Tray>());
  std::unique_ptr<Tray> tray = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  bool done = tray->gather(parts, out);
  lock.lock();
  idle_.push_back(std::move(tray));
  return done;
}

}  // namespace seqfeed
