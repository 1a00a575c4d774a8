#include "batch_queue.h"

namespace seqfeed {
namespace {

// A share is worth a turn of Python's, and several fit the processor's cache.
constexpr size_t kShareBytes = 2 << 20, kMostInShare = 64;
constexpr size_t kSharesForThread = 2;

}  // namespace

void BatchQueue::add(const BatchJob* job) {
  require(job->batches.size(), "a job needs a batch");
  Crew::Lock lock = crew_->lock();
  jobs_.push_back(job);
  crew_->call_helper(lock);
}

bool BatchQueue::ready() {
  Crew::Lock lock = crew_->lock();
  return !shares_.empty() && shares_.front().done;
}

Batches BatchQueue::take() {
  Crew::Lock lock = crew_->lock();
  require(!shares_.empty() || !jobs_.empty(), "no batch is left");
  crew_->work_until(lock, *this, [&] { return !shares_.empty() && shares_.front().done; });
  Batches taken;
  for (bool more = true; more && !shares_.empty() && shares_.front().done; shares_.pop_front()) {
    Share& share = shares_.front();
    for (auto& batch : share.batches) taken.push_back(std::move(batch));
    more = share.numbers.end < share.job->batches.size();
  }
  if (!std::exchange(shared_, true)) crew_->add(lock, *this);
  crew_->call_helper(lock);
  return taken;
}

bool BatchQueue::can_begin() const {
  if (jobs_.empty()) return false;
  if (shares_.empty()) return true;
  return batch_bytes_ && shares_.size() < kSharesForThread * crew_->threads &&
         shares_.size() * std::max(batch_bytes_, kShareBytes) < room_;
}

void BatchQueue::work(Crew::Lock& lock) {
  const BatchJob* job = jobs_.front();
  size_t count = batch_bytes_ ? std::clamp<size_t>(kShareBytes / batch_bytes_, 1, kMostInShare) : 1;
  Range numbers{next_, std::min(next_ + count, job->batches.size())};
  Batches batches(numbers.size());
  Share& share = shares_.emplace_back(Share{job, numbers, std::move(batches)});
  next_ = numbers.end;
  if (next_ == job->batches.size()) jobs_.pop_front(), next_ = 0;
  crew_->call_helper(lock);
  lock.unlock();
  size_t largest = 1;
  for (size_t i = 0; i < numbers.size(); ++i)
    if ((share.batches[i] = job->make(numbers.begin + i)))
      largest = std::max(largest, share.batches[i]->bytes);
  lock.lock();
  share.done = true;
  batch_bytes_ = std::max(largest, batch_bytes_ - batch_bytes_ / 8);
}

}  // namespace seqfeed
