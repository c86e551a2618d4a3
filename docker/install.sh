#!/bin/sh
# Installs an image's packages into the active virtual environment, and compiles the CPU kernels.
set -eu
source=$(dirname "$0")/..

# Both images get the Dask and NumPy that RAPIDS allows, so that their workers can share a cluster.
case "${1:-}" in
  cpu) set -- "${source}[dask]" ;;
  cuda) set -- "${source}[dask,cuda13]" "cuml-cu13==26.10.*" "dask-cuda==26.10.*" ;;
  *) echo "usage: install.sh cpu|cuda" >&2 && exit 2 ;;
esac
pip install --no-cache-dir "$@" "distributed==2026.7.1" "numba==0.64.*" "pandas==3.0.*"

# numba knows a cached kernel by its source's time, of which an image keeps only whole seconds.
package=$(python -P -c 'import gpuclust; print(gpuclust.__path__[0])')
find "$package" -name '*.py' -exec touch -d 2000-01-01 {} +
python -m compileall -q "$package"
GPUCLUST_BACKEND=cpu python -P "$source/docker/warm_up.py"
