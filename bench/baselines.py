"""RDPC with torch.topk, the natural GPU baseline."""

from gpuclust.benchmark.baselines import blocks, rdpc_inputs


def torch_rdpc(torch, cupy, X, block_readings, alpha=0.2, p=0.1):
    """For a CuPy array."""
    values, shapes, rising = map(torch.from_dlpack, rdpc_inputs(cupy, X, p, "uniform"))
    out = (1 - alpha) * (1 - shapes @ shapes.T)
    for rows, columns in blocks(X.shape, block_readings):
        gaps = (values[rows, None] - values[None, columns]).abs_()
        out[rows, columns] += alpha * gaps.topk(len(rising), sorted=False).values.mean(-1)
    return out
