#include "read_queue.h"

namespace seqfeed {
namespace {

constexpr size_t kFileBytes = 4 << 10;  // Opening a file costs as much as reading so many.
constexpr size_t kSliceBytes = 256 << 10;  // Frames are found while these are in the nearest cache.

void check_payloads(Piece& piece) {
  const Rows rest = piece.scan.rows(piece.data.size()).slice({piece.sound, piece.scan.starts.size()});
  piece.sound += sound_payloads({piece.data.span(), rest});
}

// Drops the records from the first whose payload is damaged, and fills in the bounds.
void finish(Piece& piece) {
  check_payloads(piece);
  const size_t sound = piece.sound;
  const bool damaged = sound < piece.scan.starts.size();
  piece.scan.starts.truncate(sound), piece.scan.ends.truncate(sound);
  piece.stops |= damaged;
  int64_t* bound = piece.bounds.room(sound + piece.parts.size());
  size_t row = 0, kept = 0;
  for (Piece::Part& part : piece.parts) {
    const bool last = damaged && row + part.records > sound;
    if (last) part.records = sound - row;
    const int64_t shift = part.offset - part.place + kFrameOverhead - kHeaderSize;
    *bound++ = part.offset;
    for (size_t end = row + part.records; row < end; ++row) *bound++ = piece.scan.ends[row] + shift;
    if (++kept, last) break;
  }
  piece.parts.resize(kept), piece.bounds.commit(row + kept);
}

}  // namespace

ReadQueue::ReadQueue(std::shared_ptr<Crew> crew, std::vector<LocalFile> files, size_t offset,
                     size_t piece_bytes, uint64_t max_length)
    : crew_(std::move(crew)),
      files_(std::move(files)),
      piece_bytes_(std::max(piece_bytes, 2 * kFrameOverhead)),
      max_length_(max_length),
      offset_(offset) {
  for (const LocalFile& file : files_) require(file.size >= 0, "each file must have its size");
  require(!files_.empty() && offset <= size_of(0), "the start lies outside the files");
}

ReadQueue::~ReadQueue() {
  crew_->remove(*this);
  Crew::Lock lock = crew_->lock();
  for (Slot& slot : slots_) weigh(slot, 0);
}

bool ReadQueue::ready() {
  Crew::Lock lock = crew_->lock();
  return has_next();
}

std::optional<Piece> ReadQueue::take() {
  Crew::Lock lock = crew_->lock();
  crew_->work_until(lock, *this, [&] { return has_next(); });
  if (slots_.empty()) return {};
  Piece piece = std::move(slots_.front().piece);
  weigh(slots_.front(), 0);
  slots_.pop_front();
  if (piece.stops && piece.parts.empty()) throw std::bad_alloc();
  if (!std::exchange(shared_, true)) crew_->add(lock, *this);
  crew_->call_helper(lock);
  return piece;
}

bool ReadQueue::can_begin() const {
  if (!known_ || file_ == files_.size()) return false;
  if (slots_.empty()) return true;
  if (crew_->bytes_read >= crew_->threads * piece_bytes_) return false;
  if (slots_.size() <= most_ahead()) return true;
  return slots_.size() <= crew_->threads && slots_.back().is_small;
}

// Adds a part with the frames that lie whole in `size` bytes, or with one that is longer.
void ReadQueue::read(Piece& piece, const OpenFile& file, size_t number, size_t offset,
                     size_t size) const {
  Scan& scan = piece.scan;
  const size_t place = scan.stop = piece.data.size(), before = scan.starts.size();
  const size_t left = size_of(number) - offset;
  piece.parts.push_back({number, offset, place, 0});
  scan.status = Frame::kIncomplete;
  bool readable = true;
  for (size_t done = 0; readable && done < size && scan.status == Frame::kIncomplete;) {
    const size_t count = std::min(size - done, kSliceBytes);
    if (!(readable = file.read(offset + done, {piece.data.extend(count), count}))) break;
    done += count;
    find_frames(piece.data.span(), max_length_, scan);
    if (!most_ahead()) check_payloads(piece);  // Nobody waits for this piece's end.
    if (scan.stop == place && scan.status == Frame::kIncomplete && scan.length < left) {
      size = std::clamp(scan.length + kFrameOverhead, size, left);
      piece.data.room(size - done);
    }
  }
  if (!readable || !file.is_unchanged()) {
    scan.starts.truncate(before), scan.ends.truncate(before);
    piece.sound = std::min(piece.sound, before), piece.stops = true;
    return;
  }
  const bool goes_on = scan.status == Frame::kIncomplete && size < left && scan.stop > place;
  piece.stops = !goes_on && scan.stop != place + left;
  piece.parts.back().records = scan.starts.size() - before;
}

void ReadQueue::work(Crew::Lock& lock) {
  Slot& slot = slots_.emplace_back();
  Piece& piece = slot.piece;
  const size_t first = file_, offset = offset_, left = size_of(first) - offset;
  const size_t most = shared_ ? piece_bytes_ : piece_bytes_ / 2;  // The first is wanted at once.
  const bool partial = left > most;
  size_t end = first + 1, total = std::min(left, most);
  for (size_t cost = total; end < files_.size(); total += size_of(end++))
    if ((cost += size_of(end) + kFileBytes) > most) break;
  slot.is_small = end - first > 1 && total < most / 4;
  weigh(slot, total);
  std::shared_ptr<OpenFile> file = std::move(open_);
  known_ = !partial, file_ = end, offset_ = 0;
  crew_->call_helper(lock);
  lock.unlock();
  try {
    piece.data.room(total);
    for (size_t number = first; number < end && !piece.stops; ++number) {
      if (!file || number > first) file = std::make_shared<OpenFile>(files_[number]);
      const size_t start = number > first ? 0 : offset;
      read(piece, *file, number, start, std::min(size_of(number) - start, most));
    }
    if (partial && !piece.stops) {  // The next piece need not wait for this one's checksums.
      Crew::Lock again = crew_->lock();
      if (piece.scan.stop < left) file_ = first, offset_ = offset + piece.scan.stop, open_ = file;
      known_ = true;
      weigh(slot, piece.data.size());  // One long record may have made it larger.
      crew_->call_helper(again);
    }
    finish(piece);
  } catch (const std::exception&) {  // Memory has run out.
    piece.parts.clear(), piece.stops = true;
  }
  file.reset();
  lock.lock();
  slot.done = true;
}

}  // namespace seqfeed
