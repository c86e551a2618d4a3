"""Check and time gpuclust on a GPU in one command: ``python -m bench.gpu``.

A new kernel needs an entry in `checks.CHECKS`, and a new job one in `benchmarks.BENCHMARKS`.
"""
