#!/bin/sh
# A `heddle sweep` as a Slurm job array, with one shard for each task.
#
#   sbatch --array=0-15 scripts/sweep.slurm DIR JOB|PROGRAM... [OPTIONS OF heddle sweep]
#   heddle sweep --merge DIR --out DIR
#
# Every node must see DIR, and the same `heddle` on PATH or in HEDDLE. After a cancellation or the
# time limit, the same command resumes the sweep.
#
#SBATCH --job-name=heddle-sweep
#SBATCH --output=heddle-sweep-%A-%a.log
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --requeue
set -eu

if [ $# -lt 2 ] || [ "${SLURM_ARRAY_TASK_MIN:-}" != 0 ] ||
    [ "$SLURM_ARRAY_TASK_COUNT" -ne $((SLURM_ARRAY_TASK_MAX + 1)) ]; then
    echo "usage: sbatch --array=0-LAST sweep.slurm DIR JOB|PROGRAM... [OPTIONS], with no gaps in the array" >&2
    exit 2
fi
folder=$1
shift

exec "${HEDDLE:-heddle}" sweep --out="$folder" \
    --shard="$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
    --threads="${SLURM_CPUS_PER_TASK:-1}" "$@"
