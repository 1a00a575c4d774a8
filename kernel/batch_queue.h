// Making batches just ahead of their consumer.
//
// Any number of jobs may wait, since they hold only records. Few finished batches do: padding is
// several times faster into memory that a recent batch has left in the cache.
#pragma once

#include <deque>

#include "batch.h"
#include "crew.h"

namespace seqfeed {

using Batches = std::vector<std::optional<Batch>>;

// One thread at a time may call its methods.
class BatchQueue final : Crew::Queue {
 public:
  // Beyond a single batch, about `room` bytes may wait.
  BatchQueue(std::shared_ptr<Crew> crew, size_t room) : crew_(std::move(crew)), room_(room) {}
  ~BatchQueue() { crew_->remove(*this); }

  // The job must have a batch, and must live until all its batches are taken or the queue is gone.
  void add(const BatchJob* job);

  // Whether `take` would return at once.
  bool ready();

  // Returns the next batches of the oldest job, at least one. It works while it waits.
  Batches take();

 private:
  // Consecutive batches of one job, which one thread makes.
  struct Share {
    const BatchJob* job;
    Range numbers;
    Batches batches;
    bool done = false;
  };

  bool can_begin() const override;
  void work(Crew::Lock& lock) override;

  const std::shared_ptr<Crew> crew_;
  const size_t room_;
  std::deque<const BatchJob*> jobs_;  // Those with batches that nobody has begun,
  size_t next_ = 0;                   // and the first of these.
  std::deque<Share> shares_;
  size_t batch_bytes_ = 0;  // Of recent batches; 0 until there is one.
  bool shared_ = false;     // The consumer makes the first batch alone.
};

}  // namespace seqfeed
