// Writes the distances of a tile. Twin of gpuclust/backend/cpu/tile.py; tile.cuh has the layouts.
#include "tile.cuh"

template <class Amount, int STEPS, int M, int N, int STAGE, class Real = typename Amount::Real>
__global__ void __launch_bounds__(SIDE * SIDE)
distances(const Real *row_values, const Real *row_shapes, const Real *column_values,
          const Real *column_shapes, int row_start, int row_stop, int column_start, int column_stop,
          int width, int condensed, long long origin, const Real *__restrict__ rank_weights,
          Real amount_weight, Real shape_weight, Real *out) {
  const Tile tile{row_start, row_stop, column_start, column_stop, width, condensed, origin};
  const Weights<Real> weights{rank_weights, amount_weight, shape_weight};
  const int row = row_start + blockIdx.y * SIDE * M, column = column_start + blockIdx.x * SIDE * N;
  if (condensed && column + SIDE * N <= row + 1) return;

  Pairs<Amount, STEPS, M, N, STAGE> pairs;
  if constexpr (Amount::STORED)
    pairs.each([&](int i, int j, int down, int across) {
      const bool wanted = tile.has(row + down, column + across);
      pairs.amount[i][j].start(wanted ? out[tile.place(row + down, column + across)] : Real(0));
    });
  pairs.run({row_values, row_shapes}, [=](int slot) { return min(row + slot, row_stop - 1); },
            {column_values, column_shapes},
            [=](int slot) { return min(column + slot, column_stop - 1); }, weights);
  Real result[M][N];  // first, so that the stores cannot make the weights load again
  pairs.each([&](int i, int j, int, int) { result[i][j] = pairs.distance(i, j, weights); });
  pairs.each([&](int i, int j, int down, int across) {
    if (tile.has(row + down, column + across))
      out[tile.place(row + down, column + across)] = result[i][j];
  });
}
