// Threads that make batches just ahead of their consumer, and never need the GIL.
//
// Any number of jobs may wait, since they hold only records. Few finished batches do: padding is
// several times faster into memory that a recent batch has left in the cache.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "batch.h"

namespace seqfeed {

using Batches = std::vector<std::optional<Batch>>;

// One thread at a time may call its methods.
class BatchQueue {
 public:
  // The consumer counts as one of the `threads`. Beyond a single batch, about `room` bytes may wait.
  BatchQueue(size_t threads, size_t room) : threads_(threads), room_(room) {}
  ~BatchQueue() { stop(); }

  // The job must have a batch, and must live until all its batches are taken or `stop` returns.
  void add(const BatchJob* job);

  // Whether `take` would return at once.
  bool ready();

  // Returns the next batches of the oldest job, at least one. It works while it waits.
  Batches take();

  // Ends the other threads.
  void stop();

 private:
  // Consecutive batches of one job, which one thread makes.
  struct Share {
    const BatchJob* job;
    Range numbers;
    Batches batches;
    bool done = false;
  };

  bool can_begin() const;
  void make_share(std::unique_lock<std::mutex>& lock);
  void help();
  void call_helper();

  const size_t threads_, room_;
  std::mutex mutex_;
  std::condition_variable work_, finished_;
  std::deque<const BatchJob*> jobs_;  // Those with batches that nobody has begun,
  size_t next_ = 0;                   // and the first of these.
  std::deque<Share> shares_;
  size_t batch_bytes_ = 0;  // Of recent batches; 0 until there is one.
  std::vector<std::thread> helpers_;
  size_t idle_ = 0;
  bool stopped_ = false;
};

}  // namespace seqfeed
