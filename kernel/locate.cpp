#include "locate.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace seqfeed {
namespace {

// For fewer or larger pieces, a system call each costs little.
constexpr size_t kFewestGathered = 8, kLargestGathered = 4 << 10;

struct Request {
  size_t file, start;
  Range target;
};

Bytes mapped(MappedFiles& maps, size_t number, const LocalFile& file) {
  if (std::optional<Bytes> known = maps.find(number)) return *known;
  OpenFile open(file);
  return open.is_unchanged() ? maps.add(number, open.descriptor, file.size) : Bytes{};
}

// Any failure is left for `read_file` to meet again and to name.
bool read_mapped(const std::vector<LocalFile>& local, std::span<const Request> requests,
                 std::span<uint8_t> out, MappedFiles& maps) {
  if (requests.size() < kFewestGathered || out.size() / requests.size() > kLargestGathered) return false;
  if (!maps.worth_it(requests.size())) return false;
  std::vector<Bytes> files(local.size()), parts;
  parts.reserve(requests.size());
  size_t done = 0;
  for (const auto& [number, start, target] : requests) {
    Bytes& file = files[number];
    if (file.empty()) file = mapped(maps, number, local[number]);
    if (target.begin != done || start > file.size() || target.size() > file.size() - start) return false;
    parts.push_back(file.subspan(start, target.size()));
    done = target.end;
  }
  if (!maps.gather(parts, out.first(done))) return false;
  struct stat status;
  for (size_t i = 0; i < files.size(); ++i)
    if (!files[i].empty() && (stat(local[i].path.c_str(), &status) || !local[i].agrees(status)))
      return false;
  return true;
}

// Reads the leading requests that are in the system's cache, and returns the others. The disk is
// told of all those at once, so that it can work on them together.
std::span<const Request> read_cached([[maybe_unused]] int descriptor, std::span<const Request> requests,
                                     [[maybe_unused]] std::span<uint8_t> out) {
#ifdef RWF_NOWAIT
  for (; requests.size() > 1; requests = requests.subspan(1)) {
    const auto& [_, start, target] = requests.front();
    iovec place{out.data() + target.begin, target.size()};
    ssize_t count = preadv2(descriptor, &place, 1, start, RWF_NOWAIT);
    if (count == ssize_t(target.size())) continue;
    if (count >= 0 || errno == EAGAIN)
      for (const Request& each : requests)
        posix_fadvise(descriptor, each.start, each.target.size(), POSIX_FADV_WILLNEED);
    break;
  }
#endif
  return requests;
}

bool read_file(const LocalFile& file, std::span<const Request> requests, std::span<uint8_t> out,
               int& error) {
  OpenFile open(file);
  if (open.descriptor < 0) return error = errno, false;
  for (const auto& [_, start, target] : read_cached(open.descriptor, requests, out))
    if (!open.read(start, out.subspan(target.begin, target.size()))) return error = errno, false;
  if (!open.is_unchanged()) return error = errno, false;
  return true;
}

}  // namespace

void Locator::add(Rows frames) {
  files_.push_back(frames);
  firsts_.push_back(firsts_.back() + frames.size());
}

Places Locator::locate(Ints numbers) const {
  size_t count = numbers.size(), file = 0, total = 0;
  Places places{Buffer<int64_t>(count), Buffer<int64_t>(count), Buffer<int64_t>(count),
                Buffer<int64_t>(count + 1)};
  places.offsets[0] = 0;
  for (size_t i = 0; i < count; ++i) {
    size_t number = numbers[i];
    require(number < firsts_.back(), "a record number is out of range");
    if (number < firsts_[file] || number >= firsts_[file + 1])
      file = std::upper_bound(firsts_.begin(), firsts_.end(), number) - firsts_.begin() - 1;
    places.files[i] = file;
    places.records[i] = number - firsts_[file];
  }
  // A loop of its own, without unpredictable branches, lets the cache misses overlap.
  for (size_t i = 0; i < count; ++i) {
    Range frame = files_[places.files[i]][places.records[i]];
    places.starts[i] = frame.begin;
    places.offsets[i + 1] = total += frame.size();
  }
  return places;
}

ReadFailure read_places(const std::vector<LocalFile>& local, Ints files, Ints starts,
                        const Rows& rows, std::span<uint8_t> out, MappedFiles* maps) {
  require(files.size() == rows.size() && starts.size() == rows.size(), "one place for each row");
  std::vector<Request> requests;
  requests.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    Request next{size_t(files[i]), size_t(starts[i]), rows[i]};
    require(next.file < local.size() && next.target.end <= out.size(), "a place is out of range");
    if (local[next.file].path.empty()) continue;
    Request* last = requests.empty() ? nullptr : &requests.back();
    if (last && last->file == next.file && last->target.end == next.target.begin &&
        last->start + last->target.size() == next.start)
      last->target.end = next.target.end;
    else
      requests.push_back(next);
  }
  if (maps && read_mapped(local, requests, out, *maps)) return {};
  auto by_file = [](const Request& a, const Request& b) { return a.file < b.file; };
  std::stable_sort(requests.begin(), requests.end(), by_file);
  for (auto first = requests.begin(); first != requests.end();) {
    auto last = std::upper_bound(first, requests.end(), *first, by_file);
    int error;
    if (!read_file(local[first->file], {first, last}, out, error))
      return {int64_t(first->file), error};
    first = last;
  }
  return {};
}

}  // namespace seqfeed
