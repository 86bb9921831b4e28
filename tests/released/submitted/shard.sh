#!/bin/sh
cd /shared/cases || exit
shard=${SLURM_ARRAY_TASK_ID:?}
exec /shared/bin/coincide check --shard "$shard/2" --json /shared/cases/submitted/shard-"$shard".json chain.yaml kernel.yaml wrong.yaml -b sim
