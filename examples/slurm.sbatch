#!/usr/bin/env bash
# Splits a run among a job's tasks, and ends with the status of the whole. Arguments go to assay,
# which must be on PATH:
#
#   sbatch --wait --ntasks=8 slurm.sbatch --accuracy --performance --strict --device cuda
#
#SBATCH --job-name=assay
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=30
set -euo pipefail

# On a file system that all nodes share. A job that is queued again keeps its id.
out=assay-$SLURM_JOB_ID
mkdir -p "$out"
rm -f "$out"/shard-*.json

# A shard with a failing test must not end the others. One that dies leaves no file, and the merge
# then fails.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 \
  --output="$out/shard-%t.log" \
  assay "$@" --shard auto --json "$out/shard-{shard}.json" ||
  echo "Not every shard was clean; their output is in $out/shard-*.log"

assay merge "$out"/shard-*.json --json "$out/results.json" --html "$out/results.html"
