// What the lanes of a warp do together. All 32 must call.
#pragma once
#include "pairs.cuh"

constexpr int WARP = 32;

__device__ inline int lane_number() { return (threadIdx.y * blockDim.x + threadIdx.x) % WARP; }

// Returns the sum of `count` over the lanes up to and including this one.
__device__ inline int warp_sum_through(int count) {
#pragma unroll
  for (int reach = 1; reach < WARP; reach *= 2) {
    const int earlier = __shfl_up_sync(~0u, count, reach);
    if (lane_number() >= reach) count += earlier;
  }
  return count;
}

// Returns the largest of the lanes' values to all of them.
template <class Real>
__device__ inline Real warp_largest(Real own) {
#pragma unroll
  for (int reach = WARP / 2; reach > 0; reach /= 2) own = larger(own, __shfl_xor_sync(~0u, own, reach));
  return own;
}
