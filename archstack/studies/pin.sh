#!/bin/sh
# Runs a command on this rank's CPUs: the word of $ARCHSTACK_CPUS_OF_RANKS that has its number on this node.
rank=${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-${SLURM_LOCALID:-0}}}
for cpus in $ARCHSTACK_CPUS_OF_RANKS; do
    [ "$rank" = 0 ] && break
    rank=$((rank - 1))
done
exec taskset -c "$cpus" "$@"
