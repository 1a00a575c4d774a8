#include "memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <new>

namespace seqfeed {
namespace {

struct alignas(64) Header {
  size_t capacity;
  Header* next;
  void* memory;  // What malloc gave, in which this is the first aligned place; null if it is mapped.
  size_t idle_since = 0;  // What `Pool::missed_` was when the pool got it.
};

constexpr size_t kSmallest = 1 << 10, kLargest = 16 << 20;
// malloc would keep what the pool gives up, and for each thread apart, so large blocks bypass it.
constexpr size_t kSmallestMapped = 256 << 10;
constexpr size_t kUnfitAfter = 16 << 20;
#ifdef SEQFEED_NO_POOL  // Sanitizers need to see exact sizes and every free.
constexpr size_t kKeptBytes = 0;
#else
constexpr size_t kKeptBytes = 80 << 20;
static_assert(kKeptBytes >= kLargest);
#endif

bool pooled(size_t size) { return kKeptBytes && size > kSmallest && size <= kLargest; }

// Sizes are rounded up to 2^k or 1.5 * 2^k.
size_t rounded(size_t size) {
  size_t power = std::bit_ceil(size);
  return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

void release(Header* block) {
  block->memory ? std::free(block->memory) : void(munmap(block, sizeof(Header) + block->capacity));
}

class Pool {
 public:
  // A block of up to twice the size will do. Otherwise each size would need its own reserve.
  Header* take(size_t capacity) {
    std::lock_guard guard(mutex);
    const size_t wanted = capacity;
    for (size_t most = std::min(2 * capacity, kLargest); !list(capacity) && capacity < most;)
      capacity = rounded(capacity + 1);
    Header* block = list(capacity);
    if (block) list(capacity) = block->next, kept_ -= capacity;
    if (!block && wanted >= kSmallestMapped) missed_ += wanted, release_unfit();
    return block;
  }

  void give(Header* block) {
    std::lock_guard guard(mutex);
    // Make room at the cost of each size in turn, so that sizes no longer in use drain away.
    while (kept_ + block->capacity > kKeptBytes) {
      Header*& victims = lists_[turn_++ % std::size(lists_)];
      if (!victims) continue;
      kept_ -= victims->capacity;
      release(std::exchange(victims, victims->next));
    }
    block->next = std::exchange(list(block->capacity), block);
    kept_ += block->capacity, block->idle_since = missed_;
  }

  std::mutex mutex;

 private:
  // Blocks that lie idle while many others have to be mapped are of no use to this program.
  void release_unfit() {
    for (size_t size = kSmallestMapped; size <= kLargest; size = rounded(size + 1))
      for (Header** link = &list(size); *link;)
        if (missed_ - (*link)->idle_since < kUnfitAfter)
          link = &(*link)->next;
        else
          kept_ -= size, release(std::exchange(*link, (*link)->next));
  }

  Header*& list(size_t capacity) {
    return lists_[2 * std::bit_width(capacity) + !std::has_single_bit(capacity)];
  }
  Header* lists_[2 * std::bit_width(kLargest) + 2] = {};
  size_t kept_ = 0, turn_ = 0, missed_ = 0;
};

Pool& pool() {
  static Pool* instance = new Pool;  // Never destroyed: arrays may be freed during exit.
  return *instance;
}

// A child process must not inherit the lock from a thread that it does not have.
const int kForkHandlers = pthread_atfork([] { pool().mutex.lock(); }, [] { pool().mutex.unlock(); },
                                         [] { pool().mutex.unlock(); });

}  // namespace

void* allocate(size_t size) {
  if (size > SIZE_MAX / 2) throw std::bad_alloc();
  if (pooled(size)) {
    size = rounded(size);
    if (Header* block = pool().take(size)) return block + 1;
    if (size >= kSmallestMapped) {
      void* pages = mmap(nullptr, sizeof(Header) + size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (pages != MAP_FAILED) return new (pages) Header{size, nullptr, nullptr} + 1;
    }
  }
  // posix_memalign is several times slower than malloc, but leaves a sanitizer no spare bytes.
  void* memory = nullptr;
  if (kKeptBytes)
    memory = std::malloc(2 * sizeof(Header) + size);
  else if (posix_memalign(&memory, alignof(Header), sizeof(Header) + size))
    memory = nullptr;
  if (!memory) throw std::bad_alloc();
  size_t gap = -reinterpret_cast<uintptr_t>(memory) % alignof(Header);
  return new (static_cast<uint8_t*>(memory) + gap) Header{size, nullptr, memory} + 1;
}

size_t capacity_of(const void* block) { return static_cast<const Header*>(block)[-1].capacity; }

void deallocate(void* block) noexcept {
  if (!block) return;
  Header* header = static_cast<Header*>(block) - 1;
  pooled(header->capacity) ? pool().give(header) : release(header);
}

}  // namespace seqfeed
