// Sorting networks on arrays in registers, largest first. Twin of gpuclust/backend/cpu/network.py.
// Every index is a constant, and the compiler drops the steps whose results nobody reads.
#pragma once
#include "pairs.cuh"

template <class Real>
__device__ __forceinline__ void order(Real &high, Real &low) {
  const Real largest = larger(high, low);
  low = smaller(high, low);
  high = largest;
}

// Batcher's odd-even merge of the two sorted halves of v[FIRST], v[FIRST + STEP], ... (N of them).
template <int FIRST, int N, int STEP, class Real>
__device__ __forceinline__ void merge_halves(Real *v) {
  if constexpr (N == 2) {
    order(v[FIRST], v[FIRST + STEP]);
  } else {
    merge_halves<FIRST, N / 2, 2 * STEP>(v);
    merge_halves<FIRST + STEP, N / 2, 2 * STEP>(v);
#pragma unroll
    for (int k = 1; k + 1 < N; k += 2) order(v[FIRST + k * STEP], v[FIRST + (k + 1) * STEP]);
  }
}

// Sorts N values, N being a power of two.
template <int N, int FIRST = 0, class Real>
__device__ __forceinline__ void sort_block(Real *v) {
  if constexpr (N > 1) {
    sort_block<N / 2, FIRST>(v);
    sort_block<N / 2, FIRST + N / 2>(v);
    merge_halves<FIRST, N, 1>(v);
  }
}

__host__ __device__ constexpr int power_of_two_below(int n) {
  return n <= 2 ? 1 : 2 * power_of_two_below((n + 1) / 2);
}

// Sorts N values that fall and then rise: a bitonic merge, as if infinities stood in front of them.
template <int N, int FIRST = 0, class Real>
__device__ __forceinline__ void sort_valley(Real *v) {
  if constexpr (N > 1) {
    constexpr int REACH = power_of_two_below(N), SPLIT = N - REACH;
#pragma unroll
    for (int k = FIRST; k < FIRST + SPLIT; ++k) order(v[k], v[k + REACH]);
    sort_valley<SPLIT, FIRST>(v);
    sort_valley<REACH, FIRST + SPLIT>(v);
  }
}

// Merges a sorted block into the sorted top, which keeps the largest.
template <int RANKS, int BLOCK, class Real>
__device__ __forceinline__ void keep_largest(Real (&top)[RANKS], const Real (&block)[BLOCK]) {
#pragma unroll
  for (int k = 0; k < (BLOCK < RANKS ? BLOCK : RANKS); ++k)
    top[RANKS - 1 - k] = larger(top[RANKS - 1 - k], block[k]);
  sort_valley<RANKS>(top);
}
