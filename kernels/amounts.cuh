// The ways to reach RDPC's amount term, as the state that a thread keeps for one pair.
// Twin of gpuclust/backend/cpu/amounts.py.
//
//   BLOCK      steps that add() takes at a time; 0 if it needs no readings
//   GROUPS     is above 0 only for LowerBound, which see
//   start      takes what select.cu left in the pair's place, if STORED
//   end_chunk  is called after every CHUNK steps
//   finish     turns the sum of squares into the distance
#pragma once
#include "network.cuh"

template <class Real>
struct Weights {
  const Real *ranks;
  Real amount, shape;

  __device__ Real blend(Real squares, Real amount_term) const {
    return fused(shape, smaller(squares, Real(4)), amount_term);
  }
};

template <class Real_>
struct NoAmount {
  using Real = Real_;
  static constexpr int BLOCK = 0, GROUPS = 0;
  static constexpr bool STORED = false;
  __device__ void start(Real) {}
  __device__ void end_chunk() {}
};

template <class Real>
struct Euclidean : NoAmount<Real> {
  __device__ Real finish(Real squares, const Weights<Real> &) const { return root(squares); }
};

template <class Real>
struct Correlation : NoAmount<Real> {
  __device__ Real finish(Real squares, const Weights<Real> &weights) const {
    return weights.blend(squares, 0);
  }
};

// Few ranks: keep the largest gaps in registers.
template <class Real, int RANKS, int BLOCK_>
struct Network : NoAmount<Real> {
  static_assert(RANKS <= CHUNK, "the weighted sum is one chunk");
  static constexpr int BLOCK = BLOCK_;
  Real top[RANKS] = {};

  template <bool FIRST>
  __device__ __forceinline__ void add(Real (&gaps)[BLOCK], const Weights<Real> &) {
    sort_block<BLOCK>(gaps);
    if constexpr (FIRST) {
#pragma unroll
      for (int k = 0; k < (BLOCK < RANKS ? BLOCK : RANKS); ++k) top[k] = gaps[k];
    } else {
      keep_largest(top, gaps);
    }
  }

  __device__ __forceinline__ Real finish(Real squares, const Weights<Real> &weights) const {
    Real total = 0;
#pragma unroll
    for (int k = 0; k < RANKS; ++k) total = fused(weights.ranks[k], top[k], total);
    return weights.blend(squares, total);
  }
};

// Many ranks: ranked_sum has stored the whole term.
template <class Real>
struct Summed : NoAmount<Real> {
  static constexpr bool STORED = true;
  Real amount;
  __device__ void start(Real stored) { amount = stored; }
  __device__ Real finish(Real squares, const Weights<Real> &weights) const {
    return weights.blend(squares, amount);
  }
};

// Many ranks of equal weight: rth_largest has stored the threshold, unless all steps count.
template <class Real, bool STORED_>
struct Excess : NoAmount<Real> {
  static constexpr int BLOCK = 4;
  static constexpr bool STORED = STORED_;
  Real threshold = 0, part = 0, total = 0;
  __device__ void start(Real stored) { threshold = stored; }

  template <bool FIRST>
  __device__ __forceinline__ void add(Real (&gaps)[BLOCK], const Weights<Real> &weights) {
#pragma unroll
    for (int k = 0; k < BLOCK; ++k)
      part = fused(weights.ranks[0], larger(gaps[k] - threshold, Real(0)), part);
  }

  __device__ void end_chunk() {
    total += part;
    part = 0;
  }

  __device__ Real finish(Real squares, const Weights<Real> &weights) const {
    return weights.blend(squares, fused(weights.amount, threshold, total + part));
  }
};

// A lower bound of the distance, for a third of the instructions. The r largest gaps add up to at
// least the largest in each of r groups of steps, and weights.amount must be their least_weight.
// It is given the shapes' dot product instead of their squares: for unit vectors, those are 2 - 2 dot.
template <class Real, int RANKS, int STEPS>
struct LowerBound : NoAmount<Real> {
  static constexpr int BLOCK = 4, GROUPS = RANKS, N_BLOCKS = (STEPS + BLOCK - 1) / BLOCK;
  // Rounding moves twice the dot product by at most STEPS epsilons, and the two squared lengths
  // by STEPS + 4 together. This is twice their sum.
  static constexpr Real SLACK = 4 * (STEPS + 8) * Real(sizeof(Real) == 4 ? 0x1p-23 : 0x1p-52);
  Real peak = 0, total = 0;

  template <bool FIRST>
  __device__ __forceinline__ void add(Real (&gaps)[BLOCK], const Weights<Real> &) {
#pragma unroll
    for (int k = 0; k < BLOCK; ++k) peak = larger(peak, gaps[k]);
  }

  // Spreads the groups evenly. The last block ends one.
  static __device__ bool ends_group(unsigned block) {
    return (block + 1) * GROUPS / N_BLOCKS != block * GROUPS / N_BLOCKS;
  }

  __device__ void end_group() {
    total += peak;
    peak = 0;
  }

  __device__ Real finish(Real dot, const Weights<Real> &weights) const {
    return fused(weights.shape, fused(Real(-2), dot, 2 - SLACK), weights.amount * total);
  }
};
