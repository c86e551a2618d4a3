// Adds each meter's readings up by cell. The CPU twin is gpuclust/backend/cpu/cells.py.
//
// A thread owns one cell of one meter, and adds its steps in time order, so the sums have the
// CPU's bits and need no atomics. `order` lists the steps cell by cell, from `starts[cell]`. Cells
// are numbered by first appearance, so neighbouring threads mostly read neighbouring steps.
// `moments` is [meter][cell][count, sum, squares]. There is no shared memory.

constexpr int THREADS = 128;

template <class Real>
__global__ void __launch_bounds__(THREADS)
cell_sums(const Real *__restrict__ readings, int n_steps, const double *origins, const int *order,
          const int *starts, int n_cells, double *moments) {
  const long long meter = blockIdx.x;
  const Real *own = readings + meter * n_steps;
  for (int cell = blockIdx.y * THREADS + threadIdx.x; cell < n_cells; cell += gridDim.y * THREADS) {
    double count = 0, sum = 0, squares = 0;
    for (int k = starts[cell]; k < starts[cell + 1]; ++k) {
      const double value = own[order[k]] - origins[meter];
      if (value != value) continue;
      count += 1;
      sum += value;
      squares += value * value;
    }
    double *out = moments + 3 * (meter * n_cells + cell);
    out[0] = count;
    out[1] = sum;
    out[2] = squares;
  }
}
