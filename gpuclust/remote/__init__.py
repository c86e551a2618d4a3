"""Running jobs on a Dask cluster. Dask does the scheduling, the transport and the retries."""
