// Runs a grid on the CPU, block after block, each thread as a fiber, and checks every access.
// Kernels are built with g++'s sanitizers but without their runtimes; the hooks are at the bottom.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include "runtime.h"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

Position position;

namespace {

// Time ticks at every launch, block and barrier.
uint32_t now = 1, launch_began, block_began;
int current = -1;  // the running thread
constexpr int SEVERAL = -2;

// The accesses of one sort to one word.
struct Accesses {
  uint32_t earliest, latest;  // the earliest within its launch
  int thread;                 // of the latest

  bool unordered() const {
    if (latest < launch_began) return false;
    return earliest < block_began || (latest == now && thread != current);
  }
  void record() {
    if (latest < launch_began) earliest = now;
    thread = latest == now && thread != current ? SEVERAL : current;
    latest = now;
  }
};

enum Sort { READ, WRITE, ATOMIC };
struct Word {
  uint32_t initialised;
  Accesses by[3];
};
static_assert(sizeof(Word) == 40, "device_array.py allocates ten integers a word");

struct Region {
  char *start;
  size_t size;
  Word *words;
};

enum State { READY, AT_BARRIER, AT_SHUFFLE, FINISHED };
struct Fiber {
  jmp_buf context;
  bool reusable;
  State state;
  int line, source_lane;
  double offered, received;
};

constexpr size_t STACK_BYTES = 1 << 16;
char stacks[1024][STACK_BYTES], fault[200];
Fiber fibers[1024];
jmp_buf scheduler;
std::vector<Region> regions;
void (*kernel)(const long long *);
const long long *arguments;

void note(const char *what, int thread) {
  const Triple &b = position.block;
  snprintf(fault, sizeof fault, "%s in thread %d of block (%u, %u, %u)", what, thread, b.x, b.y, b.z);
}

[[noreturn]] void fail(const char *what) {
  note(what, current);
  _longjmp(scheduler, 1);
}

void check(void *address, size_t size, Sort sort, size_t alignment) {
  const auto within = [&](const void *start, size_t length) {
    return size <= length && uintptr_t(address) - uintptr_t(start) <= length - size;
  };
  if (current < 0 || within(stacks[current], STACK_BYTES) || within(&position, sizeof position)) return;
  if (uintptr_t(address) % alignment) fail("misaligned access");
  for (const Region &region : regions) {
    if (!within(region.start, region.size)) continue;
    Word *word = region.words + (static_cast<char *>(address) - region.start) / 4;
    for (Word *stop = word + (size + 3) / 4; word < stop; ++word) {
      for (Sort other : {READ, WRITE, ATOMIC})
        if ((sort != other || sort == WRITE) && word->by[other].unordered()) fail("data race");
      if (sort != WRITE && !word->initialised) fail("read of unwritten memory");
      word->initialised = 1;
      word->by[sort].record();
    }
    return;
  }
  fail("access out of bounds");
}

void suspend(State state, int line) {
  Fiber &fiber = fibers[current];
  fiber.state = state;
  fiber.line = line;
  if (!_setjmp(fiber.context)) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    kernel(arguments);
    suspend(FINISHED, 0);
  }
}

// ucontext only starts a fiber: its switches make a system call, and _longjmp's do not.
void resume(int thread) {
  current = thread;
  if (!_setjmp(scheduler)) {
    if (fibers[current].reusable) _longjmp(fibers[current].context, 1);
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = stacks[current];
    start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&start, fiber_main, 0);
    fibers[current].reusable = true;
    setcontext(&start);
  }
  current = -1;
}

bool all_wait_alike(const Fiber *first, int count, State state) {
  return std::all_of(first, first + count,
                     [&](const Fiber &f) { return f.state == state && f.line == first->line; });
}

// Lets waiting threads go on. Returns false when the block has ended.
bool release(int n_threads) {
  bool shuffled = false;
  for (Fiber *warp = fibers; warp + 32 <= fibers + n_threads; warp += 32) {
    if (!all_wait_alike(warp, 32, AT_SHUFFLE)) continue;
    for (Fiber *lane = warp; lane < warp + 32; ++lane) {
      lane->received = warp[lane->source_lane].offered;
      lane->state = READY;
    }
    shuffled = true;
  }
  if (shuffled) return true;
  if (!all_wait_alike(fibers, n_threads, AT_BARRIER)) {
    if (!all_wait_alike(fibers, n_threads, FINISHED)) note("divergent barrier or shuffle", 0);
    return false;
  }
  for (int thread = 0; thread < n_threads; ++thread) fibers[thread].state = READY;
  ++now;
  return true;
}

Triple unravel(unsigned index, Triple shape) {
  return {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

std::vector<int> shuffled(Triple shape, std::mt19937 &random) {
  std::vector<int> order(size_t(shape.x) * shape.y * shape.z);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  return order;
}

}  // namespace

extern "C" {

// Returns the first fault, or "". The last region is shared memory; its words are made here.
const char *launch(void (*run_thread)(const long long *), const long long *slots, const Triple *shapes,
                   const Region *memory, int n_regions) {
  kernel = run_thread;
  arguments = slots;
  regions.assign(std::make_reverse_iterator(memory + n_regions), std::make_reverse_iterator(memory));
  std::vector<Word> shared_words(regions[0].size / 4 + 1);
  regions[0].words = shared_words.data();
  fault[0] = 0;
  launch_began = ++now;
  position.grid = shapes[0];
  position.shape = shapes[1];
  std::mt19937 random(0);
  for (int block : shuffled(shapes[0], random)) {
    position.block = unravel(block, shapes[0]);
    block_began = ++now;
    memset(shared_words.data(), 0, shared_words.size() * sizeof(Word));
    const std::vector<int> threads = shuffled(shapes[1], random);
    for (int thread : threads) {
      fibers[thread].reusable &= fibers[thread].state == FINISHED;
      fibers[thread].state = READY;
    }
    do {
      for (int thread : threads) {
        if (fibers[thread].state != READY) continue;
        position.thread = unravel(thread, shapes[1]);
        position.lane = thread % 32;
        resume(thread);
        if (fault[0]) break;
      }
    } while (!fault[0] && release(threads.size()));
    if (fault[0]) {
      for (Fiber &fiber : fibers) fiber.reusable = false;
      break;
    }
  }
  return fault;
}

void block_barrier(int line) { suspend(AT_BARRIER, line); }

double warp_exchange(unsigned mask, double value, int source_lane, int line) {
  if (mask != ~0u) fail("a partial warp mask, which is not emulated,");
  fibers[current].offered = value;
  fibers[current].source_lane = source_lane & 31;
  suspend(AT_SHUFFLE, line);
  return fibers[current].received;
}

void check_atomic(void *address, size_t size) { check(address, size, ATOMIC, size); }

#define ACCESS_HOOKS(size)                                                     \
  void __tsan_read##size(void *address) { check(address, size, READ, size); } \
  void __tsan_write##size(void *address) { check(address, size, WRITE, size); }
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void *address, size_t size) { check(address, size, READ, 1); }
void __tsan_write_range(void *address, size_t size) { check(address, size, WRITE, 1); }
void __tsan_init() {}

void __ubsan_handle_out_of_bounds() { fail("index out of bounds"); }
void __ubsan_handle_type_mismatch_v1() { fail("misaligned access"); }
void __ubsan_handle_add_overflow() { fail("signed overflow"); }
void __ubsan_handle_sub_overflow() { fail("signed overflow"); }
void __ubsan_handle_mul_overflow() { fail("signed overflow"); }
void __ubsan_handle_negate_overflow() { fail("signed overflow"); }
void __ubsan_handle_divrem_overflow() { fail("signed overflow"); }
}
