#!/bin/bash
# Builds a recipe on one allocation: sbatch --nodes 16 build.sbatch recipe.yaml
# The scheduler and the driver run on the first node, and each task is one worker.
#SBATCH --job-name=corpus
#SBATCH --ntasks-per-node=32
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
set -euo pipefail

# `dask worker` does not limit the libraries' threads as `corpus build` does.
export OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 TOKENIZERS_PARALLELISM=false

host=$SLURMD_NODENAME
port=$((20000 + SLURM_JOB_ID % 10000)) # two jobs may share a node
trap 'jobs -p | xargs -r kill' EXIT

dask scheduler --host "$host" --port "$port" --no-dashboard &
srun --kill-on-bad-exit=0 dask worker "tcp://$host:$port" --nthreads 1 --memory-limit 0 --no-dashboard &

# The build divides its work by the number of workers that it finds, so it waits for most of them.
python -c 'import sys, distributed
distributed.Client(sys.argv[1], timeout=300).wait_for_workers(int(sys.argv[2]), timeout=900)' \
    "tcp://$host:$port" $(((SLURM_NTASKS * 9 + 9) / 10))

corpus build "$@" --cluster "tcp://$host:$port"
