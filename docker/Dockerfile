# From the project's root:
#   docker build -f docker/Dockerfile --target cpu -t gpuclust:cpu .
#   docker build -f docker/Dockerfile --target cuda -t gpuclust:cuda .
FROM python:3.14-slim-bookworm AS base
RUN useradd --create-home --uid 1000 analyst \
    && python -m venv /opt/venv \
    && install -d -m 1777 /opt/cache /data
# The caches stay writable, since other series lengths and processors compile when first met.
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/cache/numba \
    CUPY_CACHE_DIR=/opt/cache/cupy \
    MPLCONFIGDIR=/opt/cache/matplotlib
COPY LICENSE README.md pyproject.toml /opt/source/
COPY kernels /opt/source/kernels
COPY gpuclust /opt/source/gpuclust
COPY docker/install.sh docker/warm_up.py /opt/source/docker/
WORKDIR /data
CMD ["gpuclust", "--help"]

FROM base AS cpu
RUN sh /opt/source/docker/install.sh cpu && chmod -R a+rwX /opt/cache
USER 1000

# CUDA's libraries come as wheels, and the driver from NVIDIA's container toolkit.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN sh /opt/source/docker/install.sh cuda && chmod -R a+rwX /opt/cache
USER 1000
