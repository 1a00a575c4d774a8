// Objects that share their state with the threads of a Crew.
#pragma once

#include "bind.h"
#include "crew.h"

namespace seqfeed {

// A forked child has neither the threads nor a lock that it can trust, so it forgets the object.
template <class T>
class Threaded {
 public:
  explicit Threaded(std::unique_ptr<T> held) : held_(std::move(held)) {}
  ~Threaded() { forget_if_forked(); }

  T& open() {
    forget_if_forked();
    require(held_ && !busy_, "this is closed, or in use by another thread");
    return *held_;
  }

  // Calls `take`, without the GIL unless it returns at once.
  auto take() {
    T& queue = open();
    struct Busy {
      bool& flag;
      ~Busy() { flag = false; }
    } busy{busy_ = true};
    return unlocked(queue.ready() ? 0 : SIZE_MAX, [&] { return queue.take(); });
  }

  void close() {
    forget_if_forked();
    if (!held_) return;
    open();
    std::unique_ptr<T> held = std::move(held_);
    unlocked(SIZE_MAX, [&] { return held.reset(), 0; });
  }

 private:
  void forget_if_forked() {
    if (process_ != getpid()) static_cast<void>(held_.release());
  }

  std::unique_ptr<T> held_;
  const pid_t process_ = getpid();
  bool busy_ = false;
};

using BoundCrew = Threaded<std::shared_ptr<Crew>>;

}  // namespace seqfeed
