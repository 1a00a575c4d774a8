#include "crew.h"

#include <algorithm>

namespace seqfeed {

void Crew::remove(Queue& queue) {
  Lock lock(mutex_);
  std::erase(queues_, &queue);
  while (queue.running_) ++waiting_, finished_.wait(lock), --waiting_;
}

// Each thread that begins a task calls the next, so only as many start as there is work for.
void Crew::call_helper(Lock&) {
  if (stopped_ || !with_work()) return;
  if (idle_) return work_.notify_one();
  try {
    if (helpers_.size() + 1 < threads) helpers_.emplace_back(&Crew::help, this);
  } catch (const std::exception&) {  // The system has no thread to spare.
  }
}

void Crew::stop() {
  Lock lock(mutex_);
  stopped_ = true;
  std::vector<std::thread> helpers = std::move(helpers_);
  lock.unlock();
  work_.notify_all();
  for (std::thread& helper : helpers) helper.join();
}

Crew::Queue* Crew::with_work() const {
  auto found = std::ranges::find_if(queues_, &Queue::can_begin);
  return found == queues_.end() ? nullptr : *found;
}

void Crew::run(Lock& lock, Queue& queue) {
  struct Running {
    size_t& count;
    ~Running() { --count; }
  } running{++queue.running_};
  queue.work(lock);
  if (waiting_) finished_.notify_all();
}

void Crew::help() {
  Lock lock(mutex_);
  try {
    while (!stopped_)
      if (Queue* queue = with_work())
        run(lock, *queue);
      else
        ++idle_, work_.wait(lock), --idle_;
  } catch (const std::bad_alloc&) {  // No task was begun, and the consumer can do without us.
  }
}

}  // namespace seqfeed
