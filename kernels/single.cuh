// The distance of one pair, computed by one thread straight from global memory.
//
// This is for scattered pairs and tiny rectangles, which would leave a block of tile.cuh mostly
// empty. It gives the same bits. Readings are (meters, STEPS), and there is no shared memory.
#pragma once
#include "amounts.cuh"
#include "lanes.cuh"

template <class Amount, int STEPS>
struct Single {
  using Real = typename Amount::Real;
  static constexpr int BLOCK = Amount::BLOCK ? Amount::BLOCK : 4;
  static constexpr int IN_FLIGHT = BLOCK == 4 ? 3 : 1;  // blocks that are loaded together

  Series<Real> rows, columns;
  const int *row_meters, *column_meters;
  Weights<Real> weights;

  // Subtracts BLOCK steps from `first` on. Zeros past the last step change neither term.
  static __device__ __forceinline__ void subtract(Real (&to)[BLOCK], const Real *x, const Real *y,
                                                  int first) {
    constexpr int WIDTH = STEPS % Wide<Real>::SIZE == 0 ? Wide<Real>::SIZE : 1;
#pragma unroll
    for (int k = 0; k < BLOCK; k += WIDTH) {
      const bool exists = STEPS % BLOCK == 0 || first + k < STEPS;
      if constexpr (WIDTH == 1) {
        to[k] = exists ? x[first + k] - y[first + k] : Real(0);
      } else {
        Wide<Real> own = {}, other = {};
        if (exists) {
          own = *reinterpret_cast<const Wide<Real> *>(x + first + k);
          other = *reinterpret_cast<const Wide<Real> *>(y + first + k);
        }
#pragma unroll
        for (int lane = 0; lane < WIDTH; ++lane) to[k + lane] = own.at[lane] - other.at[lane];
      }
    }
  }

  __device__ __forceinline__ Real distance(int row, int column) const {
    const size_t x = size_t(row_meters[row]) * STEPS, y = size_t(column_meters[column]) * STEPS;
    Amount amount;
    Real part = 0, total = 0;
#pragma unroll IN_FLIGHT
    for (int first = 0; first < STEPS; first += BLOCK) {
      Real gaps[BLOCK];
      subtract(gaps, rows.shapes + x, columns.shapes + y, first);
#pragma unroll
      for (int k = 0; k < BLOCK; ++k) part = fused(gaps[k], gaps[k], part);
      if constexpr (Amount::BLOCK > 0) {
        subtract(gaps, rows.values + x, columns.values + y, first);
#pragma unroll
        for (int k = 0; k < BLOCK; ++k) gaps[k] = magnitude(gaps[k]);
        amount.template add<false>(gaps, weights);
      }
      if (STEPS > CHUNK && (first + BLOCK) % CHUNK == 0) {
        total += part;
        part = 0;
        amount.end_chunk();
      }
    }
    return amount.finish(STEPS > CHUNK ? total + part : part, weights);
  }

  // Returns a rectangle's largest distance, or the first one found above `limit`. A whole warp
  // must call. It takes a patch of up to four rows at a time, whose lanes share most of their loads.
  __device__ __forceinline__ Real farthest(int top, int bottom, int left, int right, Real limit) const {
    const int shift = bottom - top > 2 ? 3 : bottom - top > 1 ? 4 : 5, lane = threadIdx.x % WARP;
    Real largest = 0;
#pragma unroll 1
    for (int row = top; row < bottom; row += WARP >> shift)
#pragma unroll 1
      for (int column = left; column < right; column += 1 << shift) {
        const Real own = distance(min(row + (lane >> shift), bottom - 1),
                                  min(column + (lane & ((1 << shift) - 1)), right - 1));
        largest = larger(largest, warp_largest(own));
        if (largest > limit) return largest;
      }
    return largest;
  }
};
