# A Dask cluster on one machine. Dask runs whatever it is sent and has no login, so the only
# published port is on loopback. Keep it there.
#
#   docker compose -f docker/compose.yaml up -d                  # add --profile gpu for the GPUs
#   docker compose -f docker/compose.yaml run --rm driver \
#     gpuclust cluster export.csv --out results --scheduler tcp://scheduler:8786
name: gpuclust

x-cpu: &cpu
  build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  scheduler:
    <<: *cpu
    command: [dask, scheduler, --port, "8786", --no-dashboard]
    ports: ["127.0.0.1:8786:8786"]

  worker:
    <<: *cpu
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    depends_on: [scheduler]
    deploy:
      replicas: ${GPUCLUST_WORKERS:-1}

  gpu-worker:
    <<: *cpu
    profiles: [gpu]
    build: { context: .., dockerfile: docker/Dockerfile, target: cuda }
    command: [dask, cuda, worker, "tcp://scheduler:8786", --no-dashboard]
    depends_on: [scheduler]
    volumes: ["cuda-kernels:/opt/cache"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  driver:
    <<: *cpu
    profiles: [driver]
    depends_on: [scheduler, worker]
    # The folder of exports and results, and the user who owns it.
    volumes: ["${GPUCLUST_DATA:-${PWD}}:/data"]
    user: ${GPUCLUST_USER:-1000}

volumes:
  cuda-kernels:
