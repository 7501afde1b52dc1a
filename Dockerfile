# One image serves as Dask's scheduler, as a worker and as the driver. docs/clusters.md shows its use.
FROM python:3.11-slim

ARG EXTRAS=s3,dask,web

# Each worker process has one core, and `dask worker` does not limit the libraries' threads as `corpus build` does.
ENV OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 TOKENIZERS_PARALLELISM=false
# The installed package is read-only, and a container may run as any user, so all state goes under /scratch.
ENV USER=corpus HOME=/scratch/home TMPDIR=/scratch NUMBA_CACHE_DIR=/scratch/kernels CORPUS_CACHE=/scratch/cache

COPY pyproject.toml README.md /source/
COPY corpus_assets /source/corpus_assets
RUN install -d -m 1777 /scratch \
    && HOME=/root python -m pip install --no-cache-dir "/source[${EXTRAS}]"

USER 1000
WORKDIR /scratch
CMD ["corpus", "--help"]
