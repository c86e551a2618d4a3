// The pairs within a height, in steps that each shorten a list on the device.
// The CPU twin is the `near` of gpuclust/backend/cpu/tile.py.
//
// Each kernel appends to a list in no set order. Its `count` starts at zero, and goes on counting
// past `capacity`. Only `candidates` has shared memory, which tile.cuh describes.
#include "single.cuh"
#include "tile.cuh"

constexpr int THREADS = 128;
#if __CUDA_ARCH__ / 100 == 10
constexpr bool HAS_ROOM = false;  // with two blocks' share of registers, `candidates` spills there
#else
constexpr bool HAS_ROOM = true;
#endif

// Returns where this thread may append `wanted` entries. A whole warp must call, since an atomic
// for each thread would be the slowest part of a kernel.
__device__ inline int reserve(int *count, int wanted) {
  const int through = warp_sum_through(wanted), total = __shfl_sync(~0u, through, WARP - 1);
  if (total == 0) return 0;
  const int start = lane_number() == 0 ? atomicAdd(count, total) : 0;
  return __shfl_sync(~0u, start, 0) + through - wanted;
}

// Lists the pairs with row < column whose lower bound is at most `ceiling`. `each_block` says what
// a block owns.
template <class Bound, int STEPS, int M, int N, int STAGE, class Real = typename Bound::Real>
__global__ void __launch_bounds__(SIDE * SIDE, (HAS_ROOM ? MIN_BLOCKS<Bound, STEPS> : 1))
candidates(const int *rectangles, const long long *ends, int n_rectangles, long long first_block,
           long long stop_block, const Real *values, const Real *shapes, const int *meters,
           Real least_weight, Real shape_weight, Real ceiling, int capacity, int *count, int *first,
           int *second) {
  const Series<Real> series{values, shapes};
  const Weights<Real> weights{nullptr, least_weight, shape_weight};
  each_block<M, N>(rectangles, ends, n_rectangles, first_block, stop_block,
                   [&](int, const Tile &tile, int row, int column) {
    if (column + SIDE * N <= row + 1) return;
    Pairs<Bound, STEPS, M, N, STAGE> pairs;
    pairs.run(series, meters, series, meters, tile, row, column, weights);
    unsigned kept = 0;
    pairs.each([&](int i, int j, int, int) {
      if (pairs.distance(i, j, weights) <= ceiling) kept |= 1 << (i * N + j);
    });
    const bool is_whole = row + SIDE * M <= min(tile.row_stop, column) && column + SIDE * N <= tile.column_stop;
    if (!is_whole)
      pairs.each([&](int i, int j, int down, int across) {
        if (!tile.has(row + down, column + across) || row + down >= column + across)
          kept &= ~(1 << (i * N + j));
      });
    for (int slot = reserve(count, __popc(kept)); kept && slot < capacity; ++slot, kept &= kept - 1) {
      const int pair = __ffs(kept) - 1;
      first[slot] = row + pair / N * SIDE + threadIdx.y;
      second[slot] = column + pair % N * SIDE + threadIdx.x;
    }
  });
}

// Keeps those of the listed pairs from `start` to `stop` that are within `height`. A thread owns one.
template <class Amount, int STEPS, class Real = typename Amount::Real>
__global__ void __launch_bounds__(THREADS, 1)
confirm(const Real *values, const Real *shapes, const int *meters, const Real *rank_weights,
        Real amount_weight, Real shape_weight, const int *rows, const int *columns, Real height,
        int capacity, int *count, int *first, int *second, Real *kept, int start, int stop) {
  const Single<Amount, STEPS> single{{values, shapes}, {values, shapes}, meters, meters,
                                     {rank_weights, amount_weight, shape_weight}};
  const int pair = start + blockIdx.x * THREADS + threadIdx.x;
  const int row = rows[min(pair, stop - 1)], column = columns[min(pair, stop - 1)];
  const Real distance = single.distance(row, column);
  const bool is_near = pair < stop && distance <= height;
  if (const int slot = reserve(count, is_near); is_near && slot < capacity) {
    first[slot] = row;
    second[slot] = column;
    kept[slot] = distance;
  }
}

// Keeps those of the listed pairs of clusters whose members are all within `height`, at the largest
// of their distances. `spans` has each cluster's start and stop in `meters`. A warp owns one pair.
template <class Amount, int STEPS, class Real = typename Amount::Real>
__global__ void __launch_bounds__(THREADS, 1)
probe(const Real *values, const Real *shapes, const int *meters, const int *spans,
      const Real *rank_weights, Real amount_weight, Real shape_weight, const int *rows,
      const int *columns, Real height, int capacity, int *count, int *first, int *second, Real *kept,
      int start, int stop) {
  const Single<Amount, STEPS> single{{values, shapes}, {values, shapes}, meters, meters,
                                     {rank_weights, amount_weight, shape_weight}};
  const int n_warps = gridDim.x * (THREADS / WARP);
  for (int pair = start + (blockIdx.x * THREADS + threadIdx.x) / WARP; pair < stop; pair += n_warps) {
    const int row = rows[pair], column = columns[pair];
    const int *own = spans + 2 * size_t(row), *other = spans + 2 * size_t(column);
    const bool is_smaller = own[1] - own[0] <= other[1] - other[0];  // the larger fills the lanes
    const int *down = is_smaller ? own : other, *across = is_smaller ? other : own;
    const Real distance = single.farthest(down[0], down[1], across[0], across[1], height);
    if (distance > height || threadIdx.x % WARP) continue;
    if (const int slot = atomicAdd(count, 1); slot < capacity) {
      first[slot] = row;
      second[slot] = column;
      kept[slot] = distance;
    }
  }
}
