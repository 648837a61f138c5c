#!/bin/sh
# A `heddle fuzz` campaign as a Slurm job array, with one shard for each task.
#
#   sbatch --array=0-15 scripts/fuzz.slurm DIR A..B [OPTIONS OF heddle fuzz]
#   heddle fuzz --merge DIR
#
# Every node must see DIR, and the same `heddle` on PATH or in HEDDLE. After a cancellation or the
# time limit, the same command resumes the campaign.
#
#SBATCH --job-name=heddle-fuzz
#SBATCH --output=heddle-fuzz-%A-%a.log
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --requeue
set -eu

if [ $# -lt 2 ] || [ "${SLURM_ARRAY_TASK_MIN:-}" != 0 ] ||
    [ "$SLURM_ARRAY_TASK_COUNT" -ne $((SLURM_ARRAY_TASK_MAX + 1)) ]; then
    echo "usage: sbatch --array=0-LAST fuzz.slurm DIR A..B [OPTIONS], with no gaps in the array" >&2
    exit 2
fi
folder=$1 seeds=$2
shift 2

exec "${HEDDLE:-heddle}" fuzz --out="$folder" --seeds="$seeds" \
    --shard="$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
    --threads="${SLURM_CPUS_PER_TASK:-1}" "$@"
