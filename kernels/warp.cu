// DTW and GAK. Twin of gpuclust/backend/cpu/warp.py; protocol.py states the arithmetic.
//
// The tiles' pairs are numbered row by row, and `ends` has the number after each tile's last. The
// grid strides over those from first_pair to stop_pair, a thread owning one at a time. The table of
// alignments is crossed in strips of STRIP steps of the column's meter, kept in registers, while
// the row's meter streams past; a warp mostly shares that row. A strip's last line waits for the
// next strip in `lines`, laid out as (slot, word, thread of the grid), where step j has slot
// j & slot_mask. Readings are (meters, steps). There is no shared memory.
//
// A launch does the strips from first_step to stop_step. As `lines` is all that a strip leaves, the
// same grid can go on from there in a later launch, provided that no thread has two pairs.
#include "pairs.cuh"

constexpr int THREADS = 128;

template <class Real_, bool BANDED_>
struct Dtw {
  using Real = Real_;
  using Cell = Real;
  static constexpr bool BANDED = BANDED_;
  static constexpr int WORDS = 1;

  __device__ Dtw(const Real *, Real, Real) {}
  static __device__ Cell origin() { return 0; }
  static __device__ Cell nowhere() { return from_bits(0x7f800000u); }
  static __device__ Cell get(const Real *at, size_t) { return *at; }
  static __device__ void put(Real *at, size_t, Cell cell) { *at = cell; }

  __device__ __forceinline__ Cell step(Real gap, Cell above, Cell left, Cell diagonal) const {
    return fused(gap, gap, smaller(smaller(diagonal, left), above));
  }
  static __device__ Real finish(Cell cell, const Real *, size_t, const Real *, size_t) {
    return root(cell);
  }
};

// Sums over alignments leave any float's range, so a cell has an exponent of its own.
template <class Real_>
struct Gak {
  using Real = Real_;
  using Bits = decltype(bits_of(Real()));
  struct Cell {
    Real mantissa;
    int exponent;
  };
  static constexpr bool BANDED = false, SINGLE = sizeof(Real) == 4;
  static constexpr int WORDS = 2, TERMS = SINGLE ? 7 : 13;
  static constexpr int WIDTH = SINGLE ? 23 : 52, BIAS = SINGLE ? 127 : 1023;
  static constexpr int FLOOR = -(1 << 30), LARGEST = 1 << 21, NEGLIGIBLE = 60;

  Real series[TERMS], scale, beyond;

  __device__ Gak(const Real *terms, Real scale, Real beyond) : scale(scale), beyond(beyond) {
#pragma unroll
    for (int k = 0; k < TERMS; ++k) series[k] = terms[k];
  }
  static __device__ Cell origin() { return {1, 0}; }
  static __device__ Cell nowhere() { return {1, FLOOR}; }
  static __device__ Cell get(const Real *at, size_t pitch) { return {*at, int(bits_of(at[pitch]))}; }
  static __device__ void put(Real *at, size_t pitch, Cell cell) {
    *at = cell.mantissa;
    at[pitch] = from_bits(Bits(cell.exponent));
  }

  static __device__ Real scaled(Real value, int exponent) {
    return from_bits(Bits(bits_of(value) + (Bits(exponent) << WIDTH)));
  }
  static __device__ Real aligned(Cell cell, int largest) {
    return scaled(cell.mantissa, max(cell.exponent - largest, -NEGLIGIBLE));
  }

  __device__ __forceinline__ Cell step(Real gap, Cell above, Cell left, Cell diagonal) const {
    const Real halvings = smaller(gap * scale * (gap * scale), Real(LARGEST));
    const Real large = Real(3ULL << (WIDTH - 1)), rounded = halvings + large;
    const Real rest = rounded - large - halvings;
    const int drop = int(bits_of(rounded) - bits_of(large));
    Real gauss = series[0];
#pragma unroll
    for (int k = 1; k < TERMS; ++k) gauss = fused(gauss, rest, series[k]);
    const Real local = gauss / (2 - aligned({gauss, 0}, drop));

    const int largest = max(max(diagonal.exponent, left.exponent), above.exponent);
    const Bits total = bits_of(
        (aligned(above, largest) + aligned(left, largest) + aligned(diagonal, largest)) * local);
    return {from_bits(Bits(total & ((Bits(1) << WIDTH) - 1) | Bits(BIAS) << WIDTH)),
            max(largest - drop + int(total >> WIDTH) - BIAS, FLOOR)};
  }

  // `rows` and `columns` hold each meter's kernel with itself: a mantissa and an exponent.
  __device__ Real finish(Cell cell, const Real *rows, size_t row, const Real *columns,
                         size_t column) const {
    const Real *x = rows + 2 * row, *y = columns + 2 * column;
    const Real square = cell.mantissa * cell.mantissa / (x[0] * y[0]);
    const Real halvings = x[1] + y[1] - 2 * Real(cell.exponent);
    const int drop = smaller(larger(halvings, Real(-2)), Real(120));
    const Real distance = 1 - smaller(root(scaled(square, -drop)), Real(1));
    return distance < 1 ? distance : 1 + beyond * smaller(halvings, -Real(FLOOR));
  }
};

template <int STRIP, class Rule, class Real, class Cell = typename Rule::Cell>
__device__ __forceinline__ Cell align(const Rule &rule, const Real *__restrict__ own, int n,
                                      const Real *__restrict__ other, int m, int band, Real *line,
                                      size_t pitch, int slot_mask, int first_step, int stop_step) {
  const auto slot = [&](int j) { return line + size_t(j & slot_mask) * Rule::WORDS * pitch; };
  Cell result = Rule::nowhere();
  int known = first_step ? min(first_step + band, m) : 0;  // the last strip's line ends here
  for (int top = first_step; top < stop_step; top += STRIP) {
    Real xs[STRIP];
    Cell cells[STRIP];
#pragma unroll
    for (int k = 0; k < STRIP; ++k) xs[k] = own[min(top + k, n - 1)], cells[k] = Rule::nowhere();
    const int start = max(top - band, 0), stop = min(top + STRIP + band, m);
    Cell corner = top == 0 ? Rule::origin() : Rule::nowhere();
    if (start > 0) corner = Rule::get(slot(start - 1), pitch);
#pragma unroll 1
    for (int j = start; j < stop; ++j) {
      const Real y = other[j];
      Cell diagonal = corner, above = j < known ? Rule::get(slot(j), pitch) : Rule::nowhere();
      corner = above;
#pragma unroll
      for (int k = 0; k < STRIP; ++k) {
        const Cell left = cells[k];
        above = rule.step(xs[k] - y, above, left, diagonal);
        if (Rule::BANDED && unsigned(top + k - j + band) > 2u * band) above = Rule::nowhere();
        cells[k] = above, diagonal = left;
      }
      if (top + STRIP < n) Rule::put(slot(j), pitch, above);
    }
    known = stop;
#pragma unroll
    for (int k = 0; k < STRIP; ++k)
      if (top + k == n - 1) result = cells[k];
  }
  return result;
}

template <class Rule, int STRIP, class Real = typename Rule::Real>
__global__ void __launch_bounds__(THREADS, 1)
warped(const Real *row_values, const Real *row_shapes, const int *row_meters,
       const Real *column_values, const Real *column_shapes, const int *column_meters,
       const int *rectangles, const long long *origins, int width, int condensed,
       const long long *ends, int n_tiles, int row_steps, int column_steps, int band,
       const Real *terms, Real scale, Real beyond, Real *lines, int slot_mask, Real *out,
       long long first_pair, long long stop_pair, int first_step, int stop_step) {
  const Rule rule(terms, scale, beyond);
  const int thread = blockIdx.x * THREADS + threadIdx.x, n_threads = gridDim.x * THREADS;
  for (long long pair = first_pair + thread; pair < stop_pair; pair += n_threads) {
    const int index = tile_of(pair, ends, n_tiles);
    const Tile tile = tile_at(index, rectangles, origins, width, condensed);
    const long long k = pair - (index ? ends[index - 1] : 0);
    const int across = tile.column_stop - tile.column_start;
    const int row = tile.row_start + k / across, column = tile.column_start + k % across;
    const size_t x = row_meters[row], y = column_meters[column];
    const auto cell = align<STRIP>(rule, column_values + y * column_steps, column_steps,
                                   row_values + x * row_steps, row_steps, band, lines + thread,
                                   n_threads, slot_mask, first_step, stop_step);
    if (stop_step == column_steps)
      out[tile.place(row, column)] = rule.finish(cell, row_shapes, x, column_shapes, y);
  }
}
