// The distances between two groups of meters, computed by one block.
//
// A block of 16 x 16 threads owns 16 M rows and 16 N columns, and a thread M x N of those pairs,
// 16 apart, so that a half warp writes neighbouring distances. Readings are (meters, STEPS) in
// global memory and pass through shared memory STAGE steps at a time, in the same layout. A thread
// reads 16 bytes of a meter at once; an odd pitch in those units keeps the banks apart.
// Shared memory: 2 * 16 * (M + N) * PITCH floats, which the launch code keeps under 48 KiB.
#pragma once
#include "amounts.cuh"

constexpr int SIDE = 16;

// With up to four ranks, two blocks fit on a multiprocessor and hide each other's loads.
template <class Amount, int STEPS>
constexpr int MIN_BLOCKS =
    sizeof(typename Amount::Real) == 4 && sizeof(Amount) <= 16 && !Amount::STORED && STEPS <= CHUNK
        ? 2
        : 1;

template <class Amount, int STEPS, int M_, int N_, int STAGE>
struct Pairs {
  using Real = typename Amount::Real;
  static constexpr int M = M_, N = N_;
  using Load = Wide<Real>;
  static constexpr int WIDE = Load::SIZE;
  static constexpr int BLOCK = Amount::BLOCK ? Amount::BLOCK : 4;
  static constexpr int PITCH = (STAGE / WIDE | 1) * WIDE;
  static constexpr int METERS = SIDE * (M + N);
  static_assert(STAGE % BLOCK == 0 && BLOCK % WIDE == 0 && (STAGE >= STEPS || CHUNK % STAGE == 0));

  Amount amount[M][N];
  Real part[M][N] = {}, total[M][N] = {};

  // Copies steps from `first` on for `count` meters; `meter` maps a slot to one that exists.
  // Zeros past the last step change neither term.
  template <int COUNT, class Meter>
  static __device__ __forceinline__ void stage(Real *to, const Real *from, Meter meter, int first) {
    constexpr int THREADS = SIDE * SIDE;
    const int thread = threadIdx.y * SIDE + threadIdx.x;
    if constexpr (STEPS % WIDE == 0) {
      constexpr int LOADS = STAGE / WIDE;
#pragma unroll
      for (int round = 0; round < COUNT * LOADS; round += THREADS) {
        const unsigned k = round + thread, slot = k / LOADS, step = k % LOADS * WIDE;
        if (k >= COUNT * LOADS) break;
        Load readings = {};
        if (first + step < STEPS)
          readings = *reinterpret_cast<const Load *>(from + size_t(meter(slot)) * STEPS + first + step);
        *reinterpret_cast<Load *>(to + slot * PITCH + step) = readings;
      }
    } else {
#pragma unroll 4
      for (unsigned k = thread; k < COUNT * STAGE; k += THREADS) {
        const unsigned slot = k / STAGE, step = k % STAGE;
        to[slot * PITCH + step] =
            first + step < STEPS ? from[size_t(meter(slot)) * STEPS + first + step] : Real(0);
      }
    }
  }

  template <int COUNT>
  static __device__ __forceinline__ void read(Real (&to)[COUNT], const Real *from) {
#pragma unroll
    for (int k = 0; k < COUNT; k += WIDE) {
      const Load readings = *reinterpret_cast<const Load *>(from + k);
#pragma unroll
      for (int lane = 0; lane < WIDE; ++lane) to[k + lane] = readings.at[lane];
    }
  }

  // Calls visit(i, j, row's readings, column's readings) for COUNT steps of each pair.
  template <int COUNT, class Visit>
  static __device__ __forceinline__ void each_pair(const Real *staged, Visit visit) {
    Real columns[N][COUNT];
#pragma unroll
    for (int j = 0; j < N; ++j) read(columns[j], staged + ((M + j) * SIDE + threadIdx.x) * PITCH);
#pragma unroll
    for (int i = 0; i < M; ++i) {
      Real row[COUNT];
      read(row, staged + (i * SIDE + threadIdx.y) * PITCH);
#pragma unroll
      for (int j = 0; j < N; ++j) visit(i, j, row, columns[j]);
    }
  }

  // Takes in the BLOCK steps from `first` on, which `values` and `shapes` point at.
  template <bool FIRST>
  __device__ __forceinline__ void add_block(const Real *values, const Real *shapes, int first,
                                            const Weights<Real> &weights) {
#pragma unroll
    for (int step = 0; step < BLOCK; step += WIDE)
      each_pair<WIDE>(shapes + step, [&](int i, int j, const Real *x, const Real *y) {
#pragma unroll
        for (int k = 0; k < WIDE; ++k)
          part[i][j] = Amount::GROUPS ? fused(x[k], y[k], part[i][j])
                                      : fused(x[k] - y[k], x[k] - y[k], part[i][j]);
      });
    if constexpr (Amount::BLOCK > 0)
      each_pair<BLOCK>(values, [&](int i, int j, const Real *x, const Real *y) {
        Real gaps[BLOCK];
#pragma unroll
        for (int k = 0; k < BLOCK; ++k) gaps[k] = gap(x[k], y[k]);
        amount[i][j].template add<FIRST>(gaps, weights);
      });
    if constexpr (Amount::GROUPS > 0)
      if (Amount::ends_group(first / BLOCK))
        each([&](int i, int j, int, int) { amount[i][j].end_group(); });
  }

  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < M; ++i)
#pragma unroll
      for (int j = 0; j < N; ++j) visit(i, j, i * SIDE + int(threadIdx.y), j * SIDE + int(threadIdx.x));
  }

  // Takes in every step of the tile's block that starts at (top, left). Slots past the tile's edge
  // repeat its last meter. All threads must call.
  __device__ __forceinline__ void run(const Series<Real> &rows, const int *row_meters,
                                      const Series<Real> &columns, const int *column_meters,
                                      const Tile &tile, int top, int left, const Weights<Real> &weights) {
    const auto row = [&](int slot) { return row_meters[min(top + slot, tile.row_stop - 1)]; };
    const auto column = [&](int slot) { return column_meters[min(left + slot, tile.column_stop - 1)]; };
    alignas(16) __shared__ Real staged[2][METERS * PITCH];
    Real *shapes = staged[0], *values = staged[1];
#pragma unroll 1
    for (int first = 0; first < STEPS; first += STAGE) {
      if (STAGE < STEPS) __syncthreads();
      stage<SIDE * M>(shapes, rows.shapes, row, first);
      stage<SIDE * N>(shapes + SIDE * M * PITCH, columns.shapes, column, first);
      if constexpr (Amount::BLOCK > 0) {
        stage<SIDE * M>(values, rows.values, row, first);
        stage<SIDE * N>(values + SIDE * M * PITCH, columns.values, column, first);
      }
      __syncthreads();
      // A short series gains from a first block that has nothing to merge with. The lower bound
      // merges nothing, and a second copy of its loop would only cost registers.
      constexpr int HEAD = STAGE >= STEPS && !Amount::GROUPS ? BLOCK : 0;
      if constexpr (HEAD > 0) add_block<true>(values, shapes, 0, weights);
      const int stop = min(STAGE, STEPS - first);
#pragma unroll 1
      for (int step = HEAD; step < stop; step += BLOCK)
        add_block<false>(values + step, shapes + step, first + step, weights);
      if (STEPS > CHUNK && (first + STAGE) % CHUNK == 0)
        each([&](int i, int j, int, int) {
          total[i][j] += part[i][j];
          part[i][j] = 0;
          amount[i][j].end_chunk();
        });
    }
  }

  __device__ __forceinline__ Real distance(int i, int j, const Weights<Real> &weights) const {
    return amount[i][j].finish(STEPS > CHUNK ? total[i][j] + part[i][j] : part[i][j], weights);
  }
};

// Calls visit(rectangle's index, rectangle, top, left) for this block's share of the work, so that
// rectangles of any sizes share a launch without empty blocks.
//
// The rectangles are cut into blocks of pairs, which are numbered column by column; `ends` has the
// number after each rectangle's last. The grid divides those from `first` to `stop` into even runs.
template <int M, int N, class Visit>
__device__ __forceinline__ void each_block(const int *rectangles, const long long *ends, int count,
                                           long long first, long long stop, Visit visit) {
  const int length = (int(stop - first) + gridDim.x - 1) / gridDim.x;
  first += (long long)blockIdx.x * length;
  int n_left = min(int(stop - first), length);
  if (n_left <= 0) return;
  int rectangle = tile_of(first, ends, count);
  const auto tile_at = [&](int k) {
    const int *sides = rectangles + 4 * size_t(k);
    return Tile{sides[0], sides[1], sides[2], sides[3], 0, false, 0};
  };
  Tile tile = tile_at(rectangle);
  const long long skipped = first - (rectangle ? ends[rectangle - 1] : 0);
  const int n_down = (tile.row_stop - tile.row_start + SIDE * M - 1) / (SIDE * M);
  int top = tile.row_start + int(skipped % n_down) * SIDE * M;
  int left = tile.column_start + int(skipped / n_down) * SIDE * N;
#pragma unroll 1
  for (;;) {
    visit(rectangle, tile, top, left);
    if (--n_left == 0) return;
    __syncthreads();  // before the next block's readings replace these
    if ((top += SIDE * M) < tile.row_stop) continue;
    if ((left += SIDE * N) >= tile.column_stop) {
      tile = tile_at(++rectangle);
      left = tile.column_start;
    }
    top = tile.row_start;
  }
}
