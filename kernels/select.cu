// Exact selection among the gaps of long series. Twin of gpuclust/backend/cpu/select.py.
//
// A block of 256 threads owns one pair at a time and strides over tile blockIdx.z. It finds the
// r-th largest gap by radix selection on the floats' bits. The result goes to the pair's place in
// `out`, where tile.cu picks it up.
// Readings are (meters, STEPS). Shared memory: 8 KiB of counts, and at most 32 KiB of gaps.
#include "lanes.cuh"

constexpr int THREADS = 256;
constexpr int SHARED_BYTES = 32 * 1024;

// Returns the sum of `count` over the threads before this one.
__device__ inline int sum_before(int count) {
  __shared__ int warp_totals[THREADS / WARP];
  const int warp = threadIdx.x / WARP;
  int sum = warp_sum_through(count);
  if (lane_number() == WARP - 1) warp_totals[warp] = sum;
  __syncthreads();
#pragma unroll
  for (int k = 0; k < THREADS / WARP - 1; ++k) sum += k < warp ? warp_totals[k] : 0;
  return sum - count;
}

// Returns, to every thread, the rank-th largest of gap_at(0), ..., gap_at(STEPS - 1).
// A thread asks only for the steps that are its own number modulo THREADS.
template <class Real, int STEPS, class GapAt>
__device__ Real radix_select(GapAt gap_at, int rank) {
  using Bits = decltype(bits_of(Real()));
  // Clearing and scanning 2,048 counts pays only where it saves a long pass.
  constexpr int DIGIT = STEPS > 4096 ? 11 : 8, BINS = 1 << DIGIT, OWNED = BINS / THREADS;
  __shared__ int counts[BINS], chosen[2];
  Bits found = 0;
#pragma unroll 1
  for (int known = 8 * sizeof(Real) - 1; known > 0; known -= DIGIT) {
    const int shift = max(known - DIGIT, 0);
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) counts[bin] = 0;
    __syncthreads();
#pragma unroll 4
    for (int step = threadIdx.x; step < STEPS; step += THREADS) {
      const Bits rest = bits_of(gap_at(step)) ^ found;
      if (rest >> known == 0) atomicAdd(&counts[rest >> shift], 1);
    }
    __syncthreads();
    const int highest = BINS - 1 - threadIdx.x * OWNED;
    int own[OWNED], owned = 0;
#pragma unroll
    for (int k = 0; k < OWNED; ++k) owned += own[k] = counts[highest - k];
    int above = sum_before(owned);
#pragma unroll
    for (int k = 0; k < OWNED; ++k) {
      if (above < rank && rank <= above + own[k]) {
        chosen[0] = highest - k;
        chosen[1] = rank - above;
      }
      above += own[k];
    }
    __syncthreads();
    found |= Bits(chosen[0]) << shift;
    rank = chosen[1];
  }
  return from_bits(found);
}

// Calls visit(row's readings, column's readings, place) for this block's share of the tile.
template <int STEPS, class Real, class Visit>
__device__ void each_pair(const Real *rows, const int *row_meters, const Real *columns,
                          const int *column_meters, const Tile &tile, Visit visit) {
  for (int row = tile.row_start + blockIdx.y; row < tile.row_stop; row += gridDim.y)
    for (int column = tile.column_start + blockIdx.x; column < tile.column_stop; column += gridDim.x)
      if (tile.has(row, column))
        visit(rows + size_t(row_meters[row]) * STEPS, columns + size_t(column_meters[column]) * STEPS,
              tile.place(row, column));
}

template <class Real, int STEPS>
__global__ void __launch_bounds__(THREADS, 2)
rth_largest(const Real *rows, const int *row_meters, const Real *columns, const int *column_meters,
            const int *rectangles, const long long *origins, int width, int condensed, int r,
            Real *out) {
  constexpr int KEPT = STEPS * sizeof(Real) < SHARED_BYTES ? STEPS : SHARED_BYTES / sizeof(Real);
  __shared__ Real kept[KEPT];  // the first gaps, to spare reading the series in every pass
  const Tile tile = tile_at(blockIdx.z, rectangles, origins, width, condensed);
  each_pair<STEPS>(rows, row_meters, columns, column_meters, tile,
                   [&](const Real *x, const Real *y, long long place) {
    for (int step = threadIdx.x; step < KEPT; step += THREADS) kept[step] = gap(x[step], y[step]);
    const Real threshold = radix_select<Real, STEPS>(
        [&](int step) { return step < KEPT ? kept[step] : gap(x[step], y[step]); }, r);
    if (threadIdx.x == 0) out[place] = threshold;
  });
}

// A bitonic sort of SIZE values, a power of two, by the whole block. Largest first.
template <int SIZE, class Real>
__device__ void sort_together(Real *values) {
#pragma unroll 1
  for (int size = 2; size <= SIZE; size *= 2)
#pragma unroll 1
    for (int reach = size / 2; reach > 0; reach /= 2) {
      __syncthreads();
      for (int k = threadIdx.x; k < SIZE / 2; k += THREADS) {
        const int first = 2 * k - (k & (reach - 1));
        const int second = reach == size / 2 ? first ^ (size - 1) : first + reach;
        const Real a = values[first], b = values[second];
        values[first] = larger(a, b);
        values[second] = smaller(a, b);
      }
    }
  __syncthreads();
}

// SIZE is r, rounded up to a power of two. If that does not fit in shared memory, each block sorts
// in its own SIZE floats of `overflow`.
template <class Real, int STEPS, int SIZE>
__global__ void __launch_bounds__(THREADS, 2)
ranked_sum(const Real *rows, const int *row_meters, const Real *columns, const int *column_meters,
           const int *rectangles, const long long *origins, int width, int condensed, int r,
           const Real *weights, Real *overflow, Real *out) {
  constexpr bool FITS = SIZE * sizeof(Real) <= SHARED_BYTES;
  __shared__ Real room[FITS ? SIZE : 1];
  __shared__ int n_above;
  const size_t block = (size_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  Real *top = FITS ? room : overflow + block * SIZE;
  const Tile tile = tile_at(blockIdx.z, rectangles, origins, width, condensed);
  each_pair<STEPS>(rows, row_meters, columns, column_meters, tile,
                   [&](const Real *x, const Real *y, long long place) {
    if (threadIdx.x == 0) n_above = 0;
    const auto gap_at = [&](int step) { return gap(x[step], y[step]); };
    const Real threshold = radix_select<Real, STEPS>(gap_at, r);
    // Fewer than r gaps lie above the threshold, and the rest of the top r equal it.
    for (int k = threadIdx.x; k < SIZE; k += THREADS) top[k] = threshold;
    __syncthreads();
    for (int step = threadIdx.x; step < STEPS; step += THREADS)
      if (const Real value = gap_at(step); value > threshold) top[atomicAdd(&n_above, 1)] = value;
    sort_together<SIZE>(top);
    for (int start = threadIdx.x * CHUNK; start < r; start += THREADS * CHUNK) {
      Real part = 0;
      for (int k = start; k < min(start + CHUNK, r); ++k) part = fused(weights[k], top[k], part);
      top[start] = part;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      Real total = 0;
      for (int start = 0; start < r; start += CHUNK) total += top[start];
      out[place] = total;
    }
  });
}
