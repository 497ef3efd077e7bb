#!/bin/sh
# Runs a command on this rank's CPUs: its word of $ARCHSTACK_CPUS_OF_RANKS.
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}
for cpus in $ARCHSTACK_CPUS_OF_RANKS; do
    [ "$rank" = 0 ] && break
    rank=$((rank - 1))
done
exec taskset -c "$cpus" "$@"
