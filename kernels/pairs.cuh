// Where pairs lie, and the arithmetic that gpuclust/backend/protocol.py prescribes.
// NVRTC has no C library, so the kernels include only each other.
#pragma once

constexpr int CHUNK = 256;  // sums restart after this many terms

// Prepared readings, each array (meters, steps).
template <class Real>
struct Series {
  const Real *values, *shapes;
};

// The floats of one 16-byte load.
template <class Real>
struct alignas(16) Wide {
  static constexpr int SIZE = 16 / sizeof(Real);
  Real at[SIZE];
};

// A rectangle of pairs. Pair (i, j) goes to out[place(i, j)].
struct Tile {
  int row_start, row_stop, column_start, column_stop, width, condensed;
  long long origin;

  __device__ bool has(int row, int column) const {
    return row < row_stop && column < column_stop && (!condensed || row < column);
  }

  // In 64 bits: 32 overflow from 46,342 meters.
  __device__ long long place(long long row, int column) const {
    const long long offset = condensed ? (row * (2LL * width - row - 3) >> 1) - 1 : row * width;
    return offset + column - origin;
  }
};

// Reads tile k of a launch. A width of 0 gives each tile its own, so that they can lie end to end.
__device__ inline Tile tile_at(size_t k, const int *rectangles, const long long *origins, int width,
                               int condensed) {
  const int *sides = rectangles + 4 * k;
  return {sides[0], sides[1], sides[2], sides[3], width ? width : sides[3] - sides[2], condensed,
          origins[k]};
}

// Returns the tile that holds item `number`, when `ends` has the number after each tile's last.
__device__ inline int tile_of(long long number, const long long *ends, int n_tiles) {
  int low = 0, high = n_tiles - 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (number < ends[middle]) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Floats that are not negative order as their bits do.
__device__ inline unsigned bits_of(float value) { return __float_as_uint(value); }
__device__ inline unsigned long long bits_of(double value) { return __double_as_longlong(value); }
__device__ inline float from_bits(unsigned bits) { return __uint_as_float(bits); }
__device__ inline double from_bits(unsigned long long bits) { return __longlong_as_double(bits); }

template <class Real>
__device__ void raise_to(Real *largest, Real value) {
  atomicMax(reinterpret_cast<decltype(bits_of(value)) *>(largest), bits_of(value));
}

// Contraction is off, so these are the only fused operations. Float64 has no min or max
// instruction, and a comparison is cheaper than fmax's care for NaN.
__device__ inline float fused(float a, float b, float c) { return fmaf(a, b, c); }
__device__ inline double fused(double a, double b, double c) { return fma(a, b, c); }
__device__ inline float larger(float a, float b) { return fmaxf(a, b); }
__device__ inline double larger(double a, double b) { return a > b ? a : b; }
__device__ inline float smaller(float a, float b) { return fminf(a, b); }
__device__ inline double smaller(double a, double b) { return a > b ? b : a; }
__device__ inline float magnitude(float a) { return fabsf(a); }
__device__ inline double magnitude(double a) { return fabs(a); }
__device__ inline float gap(float a, float b) { return fabsf(a - b); }
__device__ inline double gap(double a, double b) { return fabs(a - b); }
__device__ inline float root(float a) { return sqrtf(a); }
__device__ inline double root(double a) { return sqrt(a); }
