#include "crew.h"

#include <algorithm>

namespace seqfeed {

void Crew::remove(Queue& queue) {
  Lock lock(mutex_);
  std::erase(queues_, &queue);
  while (queue.running_) ++waiting_, finished_.wait(lock), --waiting_;
}

// Each thread that begins a task calls the next, so only as many wake as there is work for.
void Crew::call_helper(Lock&) {
  if (idle_ && (errands_ || with_work())) work_.notify_one();
}

bool Crew::help() {
  Lock lock(mutex_);
  Queue* queue = with_work();
  if (queue) run(lock, *queue);
  return queue;
}

bool Crew::has_work() {
  Lock lock(mutex_);
  return with_work();
}

bool Crew::serve() {
  Lock lock(mutex_);
  try {
    while (!stopped_ && !errands_)
      if (Queue* queue = with_work())
        run(lock, *queue);
      else
        ++idle_, work_.wait(lock), --idle_;
  } catch (const std::bad_alloc&) {  // No task was begun, and the consumer can do without us.
    return false;
  }
  if (stopped_) return false;
  --errands_;
  call_helper(lock);
  return true;
}

void Crew::add_errands(int count) {
  Lock lock(mutex_);
  errands_ = std::max(0, errands_ + count);
  if (count > 0) call_helper(lock);
}

bool Crew::is_short_handed() {
  Lock lock(mutex_);
  return !stopped_ && idle_ < size_t(errands_) + (with_work() != nullptr);
}

void Crew::stop() {
  Lock lock(mutex_);
  stopped_ = true;
  work_.notify_all();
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

}  // namespace seqfeed
