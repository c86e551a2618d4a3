// Scores a population of triclusters. The CPU twin is gpuclust/backend/cpu/tricluster.py.
//
// A block owns one tricluster at a time, and its threads share out the cells. `cube` is laid out as
// [attribute][layer][instance], and a block's `room` floats of `scratch` likewise, so neighbouring
// threads touch neighbouring words. Shared memory holds one double a warp, for sums.
#include "lanes.cuh"

constexpr int THREADS = 128;
enum Term { MSR3D, LSL, MSL, PEQ, SPQ, N_TERMS };

// Every thread must call this, and gets the sum. It is also a barrier.
__device__ inline double block_sum(double own) {
  __shared__ double sums[THREADS / WARP];
#pragma unroll
  for (int reach = WARP / 2; reach > 0; reach /= 2) own += __shfl_xor_sync(~0u, own, reach);
  if (lane_number() == 0) sums[threadIdx.x / WARP] = own;
  __syncthreads();
  double total = 0;
#pragma unroll
  for (int warp = 0; warp < THREADS / WARP; ++warp) total += sums[warp];
  __syncthreads();
  return total;
}

__device__ inline float angle(float slope) { return atanf(slope) + (slope < 0 ? 6.2831853f : 0); }
__device__ inline double angle(double slope) {
  return atan(slope) + (slope < 0 ? 6.283185307179586 : 0);
}

template <class Real>
struct Block {
  const Real *cube;
  int n_instances, n_layers;
  const int *instances, *attributes, *layers;
  bool contiguous;
  int n, a, l;

  __device__ Real operator()(int i, int j, int k) const {
    const long long curve = (long long)attributes[j] * n_layers + layers[k];
    return cube[curve * n_instances + (contiguous ? instances[0] + i : instances[i])];
  }
};

// Calls visit(index, i, j, k) for this thread's share of an [a][l][n] array.
template <class Visit>
__device__ void each_cell(int n, int a, int l, Visit visit) {
  for (int at = threadIdx.x; at < n * a * l; at += THREADS) visit(at, at % n, at / n / l, at / n % l);
}

// Sums the gaps from one angle to the `count` later ones that lie `stride` apart.
template <class Real>
__device__ double gaps_from(const Real *own, int count, int stride) {
  double total = 0;
  for (int start = 1; start <= count; start += 256) {
    Real part = 0;
    for (int k = start; k <= min(start + 255, count); ++k) part += magnitude(own[k * stride] - *own);
    total += part;
  }
  return total;
}

// The least-squares slope of y(0), ..., y(m - 1). It is exactly zero for a symmetric curve.
template <class Real, class Curve>
__device__ Real slope_of(int m, Curve y) {
  Real total = 0;
  for (int t = 0; t < m / 2; ++t) total += Real(m - 1 - 2 * t) * (y(m - 1 - t) - y(t));
  return total * Real(6 / (m * (double(m) * m - 1)));
}

// MSL if `each_step`, else LSL.
template <class Real>
__device__ double mean_angle_gap(const Block<Real> &y, bool each_step, Real *angles) {
  const int n = y.n, a = y.a, l = y.l;
  int q = each_step ? n - 1 : 1;
  each_cell(q, a, l, [&](int at, int t, int j, int k) {
    angles[at] = angle(each_step ? y(t + 1, j, k) - y(t, j, k)
                                 : slope_of<Real>(n, [&](int i) { return y(i, j, k); }));
  });
  __syncthreads();
  double own = 0;
  each_cell(q, a, l, [&](int at, int, int j, int k) {
    own += gaps_from(angles + at, l - 1 - k, q) + gaps_from(angles + at, a - 1 - j, l * q);
  });
  const double along_instances = block_sum(own) / (0.5 * q * a * l * (a + l - 2));

  q = each_step ? l - 1 : 1;
  each_cell(n, a, q, [&](int at, int i, int j, int t) {
    angles[at] = angle(each_step ? y(i, j, t + 1) - y(i, j, t)
                                 : slope_of<Real>(l, [&](int k) { return y(i, j, k); }));
  });
  __syncthreads();
  own = 0;
  each_cell(n, a, q, [&](int at, int i, int j, int) {
    own += gaps_from(angles + at, n - 1 - i, 1) + gaps_from(angles + at, a - 1 - j, q * n);
  });
  return (2 * along_instances + block_sum(own) / (0.5 * q * n * a * (n + a - 2))) / 3;
}

// Takes the mean out of `count` values that lie `stride` apart.
template <class Real>
__device__ void centre(Real *values, int count, int stride) {
  double total = 0;
  for (int k = 0; k < count; ++k) total += values[k * stride];
  for (int k = 0; k < count; ++k) values[k * stride] -= Real(total / count);
}

template <class Real>
__device__ double mean_square_residue(const Block<Real> &y, Real *residues) {
  const int n = y.n, a = y.a, l = y.l;
  each_cell(n, a, 1, [&](int, int i, int j, int) {
    for (int k = 0; k < l; ++k) residues[(j * l + k) * n + i] = y(i, j, k) - y(i, j, 0);
    centre(residues + j * l * n + i, l, n);
  });
  __syncthreads();
  each_cell(n, 1, l, [&](int at, int, int, int) { centre(residues + at, a, l * n); });
  __syncthreads();
  double own = 0;
  each_cell(1, a, l, [&](int curve, int, int, int) {
    Real *values = residues + curve * n;
    centre(values, n, 1);
    for (int i = 0; i < n; ++i) own += values[i] * values[i];
  });
  return block_sum(own) / (double(n) * a * l);
}

// Sums this thread's share of the absolute dot products between `count` profiles of `l` layers. A
// warp takes a few profiles against all later ones, so that each value loaded serves several pairs.
template <class Real>
__device__ double own_correlations(const Real *shapes, int count, int l) {
  constexpr int ROWS = 32 / sizeof(Real), COLUMNS = 4;
  double own = 0;
  for (int top = threadIdx.x / WARP * ROWS; top < count; top += THREADS / WARP * ROWS)
    for (int left = top + 1 + lane_number(); left < count; left += COLUMNS * WARP) {
      Real dots[ROWS][COLUMNS] = {};
#pragma unroll 1
      for (int k = 0; k < l; ++k) {
        const Real *layer = shapes + k * count;
        Real others[COLUMNS];
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) others[j] = left + j * WARP < count ? layer[left + j * WARP] : 0;
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
          const Real value = layer[min(top + i, count - 1)];
#pragma unroll
          for (int j = 0; j < COLUMNS; ++j) dots[i][j] = fused(value, others[j], dots[i][j]);
        }
      }
      Real part = 0;
#pragma unroll
      for (int i = 0; i < ROWS; ++i)
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j)
          if (j > 0 || left > top + i) part += magnitude(dots[i][j]);  // ROWS is less than WARP
      own += part;
    }
  return own;
}

// The mean absolute correlation between profiles across the layers. `shapes` is [layer][profile].
template <class Real>
__device__ double mean_correlation(const Block<Real> &y, bool by_rank, Real *shapes) {
  const int l = y.l, count = y.n * y.a;
  each_cell(y.n, y.a, 1, [&](int p, int i, int j, int) {
    for (int k = 0; k < l; ++k) {
      Real value = by_rank ? 0 : y(i, j, k) - y(i, j, 0);
      for (int other = 0; by_rank && other < l; ++other)
        value += (y(i, j, other) < y(i, j, k)) - (y(i, j, k) < y(i, j, other));
      shapes[k * count + p] = value;
    }
    centre(shapes + p, l, count);
    double squares = 0;
    for (int k = 0; k < l; ++k) squares += double(shapes[k * count + p]) * shapes[k * count + p];
    for (int k = 0; k < l && squares > 0; ++k) shapes[k * count + p] /= Real(sqrt(squares));
  });
  __syncthreads();
  return block_sum(own_correlations(shapes, count, l)) / (0.5 * count * (count - 1));
}

// `sizes`, `members` and the offsets into its rows of `width` are those of protocol.py's Population.
template <class Real>
__global__ void __launch_bounds__(THREADS, 4)
tricluster_terms(const Real *__restrict__ cube, int n_instances, int n_layers, const int *sizes,
                 const int *members, int width, int attributes_at, int layers_at, int count,
                 int wanted, Real *scratch, int room, double *terms) {
  Real *own = scratch + (long long)blockIdx.x * room;
  for (long long row = blockIdx.x; row < count; row += gridDim.x) {
    const int *indices = members + row * width, *size = sizes + 3 * row;
    const Block<Real> y{cube, n_instances, n_layers, indices, indices + attributes_at,
                        indices + layers_at, attributes_at == 1, size[0], size[1], size[2]};
    for (int term = 0; term < N_TERMS; ++term) {
      double value = 0;
      if (wanted >> (term == SPQ ? PEQ : term) & 1) {
        value = term == MSR3D ? mean_square_residue(y, own)
                : term < PEQ  ? mean_angle_gap(y, term == MSL, own)
                              : mean_correlation(y, term == SPQ, own);
      }
      if (threadIdx.x == 0) terms[row * N_TERMS + term] = value;
    }
  }
}
