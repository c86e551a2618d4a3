// Writes the distances of tile blockIdx.z. Twin of gpuclust/backend/cpu/tile.py.
// tile.cuh says what a block and a thread own, and gives the layouts.
#include "tile.cuh"

template <class Amount, int STEPS, int M, int N, int STAGE, class Real = typename Amount::Real>
__global__ void __launch_bounds__(SIDE * SIDE, (MIN_BLOCKS<Amount, STEPS>))
distances(const Real *row_values, const Real *row_shapes, const int *row_meters,
          const Real *column_values, const Real *column_shapes, const int *column_meters,
          const int *rectangles, const long long *origins, int width, int condensed,
          const Real *__restrict__ rank_weights, Real amount_weight, Real shape_weight, Real *out) {
  const Tile tile = tile_at(blockIdx.z, rectangles, origins, width, condensed);
  const Weights<Real> weights{rank_weights, amount_weight, shape_weight};
  const int row = tile.row_start + blockIdx.y * SIDE * M;
  const int column = tile.column_start + blockIdx.x * SIDE * N;
  if (row >= tile.row_stop || column >= tile.column_stop) return;
  if (condensed && column + SIDE * N <= row + 1) return;

  Pairs<Amount, STEPS, M, N, STAGE> pairs;
  if constexpr (Amount::STORED)
    pairs.each([&](int i, int j, int down, int across) {
      const bool wanted = tile.has(row + down, column + across);
      pairs.amount[i][j].start(wanted ? out[tile.place(row + down, column + across)] : Real(0));
    });
  pairs.run({row_values, row_shapes}, row_meters, {column_values, column_shapes}, column_meters, tile,
            row, column, weights);
  Real result[M][N];  // first, so that the stores cannot make the weights load again
  pairs.each([&](int i, int j, int, int) { result[i][j] = pairs.distance(i, j, weights); });
  pairs.each([&](int i, int j, int down, int across) {
    if (tile.has(row + down, column + across))
      out[tile.place(row + down, column + across)] = result[i][j];
  });
}
