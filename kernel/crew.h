// Shares out the work of a pass that needs no GIL, among the threads that Python lends it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

namespace seqfeed {

// One lock guards the crew and all its queues.
class Crew {
 public:
  using Lock = std::unique_lock<std::mutex>;

  class Queue {
   public:
    virtual bool can_begin() const = 0;
    // Does one task, with the lock released while it works. It may throw only before it begins.
    virtual void work(Lock& lock) = 0;

   private:
    friend Crew;
    size_t running_ = 0;
  };

  // The consumer counts as one of the `threads`.
  explicit Crew(size_t threads) : threads(threads) {}

  Lock lock() { return Lock(mutex_); }

  // From now on other threads may do a queue's tasks. Earlier queues go first.
  void add(Lock&, Queue& queue) { queues_.push_back(&queue); }
  // Returns when none of its tasks is running any more.
  void remove(Queue& queue);

  // Call it when a task can begin that could not before.
  void call_helper(Lock&);

  // Does tasks, by preference the queue's own, or else waits, until `done()`.
  template <class Done>
  void work_until(Lock& lock, Queue& own, Done done) {
    while (!done())
      if (Queue* queue = own.can_begin() ? &own : with_work())
        run(lock, *queue);
      else
        ++waiting_, finished_.wait(lock), --waiting_;
  }

  // Does one task if any can begin, and says whether it has.
  bool help();
  bool has_work();

  // Does tasks, or waits for some. Returns true when there is an errand, and false after `stop`.
  bool serve();
  // An errand is work outside the crew, for which one of those that serve is let go.
  void add_errands(int count);
  // Whether there is something to do and nobody to do it.
  bool is_short_handed();
  // Lets go all who serve. Consumers then do all the tasks themselves.
  void stop();

  const size_t threads;
  size_t bytes_read = 0;  // That wait in all its queues. A pass may read many files side by side.

 private:
  Queue* with_work() const;
  void run(Lock& lock, Queue& queue);

  std::mutex mutex_;
  std::condition_variable work_, finished_;
  std::vector<Queue*> queues_;
  size_t idle_ = 0, waiting_ = 0;
  int errands_ = 0;
  bool stopped_ = false;
};

}  // namespace seqfeed
