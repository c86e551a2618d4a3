// What kernels need of runtime.cpp.
#pragma once
#include <stddef.h>

struct Triple {
  unsigned x, y, z;
};
struct Position {
  Triple thread, block, grid, shape;
  int lane;
};

#pragma GCC visibility push(default)
extern "C" {
extern Position position;
void block_barrier(int line);
double warp_exchange(unsigned mask, double value, int source_lane, int line);
void check_atomic(void *address, size_t size);
}
#pragma GCC visibility pop
