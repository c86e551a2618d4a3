// The largest distance of each rectangle, without storing the others.
// The CPU twin is the `farthest` of gpuclust/backend/cpu/tile.py.
#include "single.cuh"
#include "tile.cuh"

constexpr int THREADS = 128;

// For large rectangles. Raises `largest`, which starts at zero. `each_block` says what a block owns.
template <class Amount, int STEPS, int M, int N, int STAGE, class Real = typename Amount::Real>
__global__ void __launch_bounds__(SIDE * SIDE, (MIN_BLOCKS<Amount, STEPS>))
farthest_by_blocks(const int *rectangles, const long long *ends, int n_rectangles,
                   long long first_block, long long stop_block, const Real *row_values,
                   const Real *row_shapes, const int *row_meters, const Real *column_values,
                   const Real *column_shapes, const int *column_meters,
                   const Real *__restrict__ rank_weights, Real amount_weight, Real shape_weight,
                   Real *largest) {
  const Weights<Real> weights{rank_weights, amount_weight, shape_weight};
  each_block<M, N>(rectangles, ends, n_rectangles, first_block, stop_block,
                   [&](int rectangle, const Tile &tile, int row, int column) {
    Pairs<Amount, STEPS, M, N, STAGE> pairs;
    pairs.run({row_values, row_shapes}, row_meters, {column_values, column_shapes}, column_meters,
              tile, row, column, weights);
    Real own = 0;  // a slot past the edge repeats the last meter, and so changes nothing
    pairs.each([&](int i, int j, int, int) { own = larger(own, pairs.distance(i, j, weights)); });
    own = warp_largest(own);
    if (lane_number() == 0) raise_to(largest + rectangle, own);
  });
}

// For small rectangles, from `start` to `stop`. A warp owns one, and gives up once it passes `limit`.
template <class Amount, int STEPS, class Real = typename Amount::Real>
__global__ void __launch_bounds__(THREADS, 1)
farthest_by_warps(const Real *row_values, const Real *row_shapes, const int *row_meters,
                  const Real *column_values, const Real *column_shapes, const int *column_meters,
                  const Real *rank_weights, Real amount_weight, Real shape_weight,
                  const int *rectangles, int start, int stop, Real limit, Real *largest) {
  const Single<Amount, STEPS> single{{row_values, row_shapes}, {column_values, column_shapes},
                                     row_meters, column_meters,
                                     {rank_weights, amount_weight, shape_weight}};
  const int rectangle = start + (blockIdx.x * THREADS + threadIdx.x) / WARP;
  if (rectangle >= stop) return;
  const int *sides = rectangles + 4 * size_t(rectangle);
  const Real found = single.farthest(sides[0], sides[1], sides[2], sides[3], limit);
  if (threadIdx.x % WARP == 0) largest[rectangle] = found;
}
