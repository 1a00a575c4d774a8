#include "batch_queue.h"

namespace seqfeed {
namespace {

// A share is worth a turn of Python's, and several fit the processor's cache.
constexpr size_t kShareBytes = 2 << 20, kMostInShare = 64;
constexpr size_t kSharesForThread = 2;

}  // namespace

void BatchQueue::add(const BatchJob* job) {
  require(job->batches.size(), "a job needs a batch");
  std::lock_guard guard(mutex_);
  jobs_.push_back(job);
  call_helper();
}

bool BatchQueue::ready() {
  std::lock_guard guard(mutex_);
  return !shares_.empty() && shares_.front().done;
}

Batches BatchQueue::take() {
  std::unique_lock lock(mutex_);
  require(!shares_.empty() || !jobs_.empty(), "no batch is left");
  while (shares_.empty() || !shares_.front().done) can_begin() ? make_share(lock) : finished_.wait(lock);
  Batches taken;
  for (bool more = true; more && !shares_.empty() && shares_.front().done; shares_.pop_front()) {
    Share& share = shares_.front();
    for (auto& batch : share.batches) taken.push_back(std::move(batch));
    more = share.numbers.end < share.job->batches.size();
  }
  call_helper();
  return taken;
}

void BatchQueue::stop() {
  {
    std::lock_guard guard(mutex_);
    stopped_ = true;
  }
  work_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
  helpers_.clear();
}

bool BatchQueue::can_begin() const {
  if (jobs_.empty()) return false;
  if (shares_.empty()) return true;
  return batch_bytes_ && shares_.size() < kSharesForThread * threads_ &&
         shares_.size() * std::max(batch_bytes_, kShareBytes) < room_;
}

void BatchQueue::make_share(std::unique_lock<std::mutex>& lock) {
  const BatchJob* job = jobs_.front();
  size_t count = batch_bytes_ ? std::clamp<size_t>(kShareBytes / batch_bytes_, 1, kMostInShare) : 1;
  Range numbers{next_, std::min(next_ + count, job->batches.size())};
  Batches batches(numbers.size());
  Share& share = shares_.emplace_back(Share{job, numbers, std::move(batches)});
  next_ = numbers.end;
  if (next_ == job->batches.size()) jobs_.pop_front(), next_ = 0;
  call_helper();
  lock.unlock();
  size_t largest = 1;
  for (size_t i = 0; i < numbers.size(); ++i)
    if ((share.batches[i] = job->make(numbers.begin + i)))
      largest = std::max(largest, share.batches[i]->bytes);
  lock.lock();
  share.done = true;
  batch_bytes_ = std::max(largest, batch_bytes_ - batch_bytes_ / 8);
  if (&share == &shares_.front()) finished_.notify_one();
}

void BatchQueue::help() {
  std::unique_lock lock(mutex_);
  try {
    while (!stopped_)
      if (can_begin())
        make_share(lock);
      else
        ++idle_, work_.wait(lock), --idle_;
  } catch (const std::bad_alloc&) {  // No share was begun, and the consumer can do without us.
  }
}

// Each thread that begins a share calls the next, so only as many start as there is work for.
void BatchQueue::call_helper() {
  if (stopped_ || !batch_bytes_ || !can_begin()) return;
  if (idle_) return work_.notify_one();
  try {
    if (helpers_.size() + 1 < threads_) helpers_.emplace_back(&BatchQueue::help, this);
  } catch (const std::exception&) {  // The system has no thread to spare.
  }
}

}  // namespace seqfeed
