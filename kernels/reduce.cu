// Reduces the distances that tile.cu has left on the device, so that few of them reach the host.
// The CPU twins are the `near` and `farthest` of gpuclust/backend/cpu/tile.py.
//
// Tiles lie end to end in `distances`, each row by row. A block is one warp. It strides, along
// with the other blocks of its blockIdx.x, over that tile. There is no shared memory.
#include "lanes.cuh"

// Calls visit(distance, index within the tile) for this thread's share.
template <class Real, class Visit>
__device__ void each_distance(const Real *distances, const Tile &tile, Visit visit) {
  const Real *own = distances + tile.place(tile.row_start, tile.column_start);
  const int area = (tile.row_stop - tile.row_start) * tile.width;
#pragma unroll 4
  for (int k = blockIdx.y * WARP + threadIdx.x; k < area; k += gridDim.y * WARP) visit(own[k], k);
}

// Lists the pairs with row < column that are within `height`. `count` starts at zero, and goes on
// counting past `capacity`.
template <class Real>
__global__ void __launch_bounds__(WARP)
near(const Real *__restrict__ distances, const int *rectangles, const long long *origins,
     Real height, int capacity, int *count, int *first, int *second, Real *kept) {
  const Tile tile = tile_at(blockIdx.x, rectangles, origins, 0, false);
  each_distance(distances, tile, [&](Real distance, int k) {
    if (distance > height) return;
    const int row = tile.row_start + k / tile.width, column = tile.column_start + k % tile.width;
    if (row >= column) return;
    if (const int slot = atomicAdd(count, 1); slot < capacity) {
      first[slot] = row;
      second[slot] = column;
      kept[slot] = distance;
    }
  });
}

// Raises `largest`, which starts at zero, to each tile's largest distance.
template <class Real>
__global__ void __launch_bounds__(WARP)
farthest(const Real *__restrict__ distances, const int *rectangles, const long long *origins,
         Real *largest) {
  Real own = 0;
  each_distance(distances, tile_at(blockIdx.x, rectangles, origins, 0, false),
                [&](Real distance, int) { own = larger(own, distance); });
  own = warp_largest(own);
  if (threadIdx.x == 0) raise_to(largest + blockIdx.x, own);
}
