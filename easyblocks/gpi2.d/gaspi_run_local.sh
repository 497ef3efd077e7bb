#!/usr/bin/env bash
# Starts the ranks of a GASPI program on this host. Unlike gaspi_run it needs no ssh, keeps the environment and every
# rank's output, and after a failure ends only the ranks that it started.
set -eu
if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]{0,3}$ ]]; then
    echo "Usage: gaspi_run_local RANKS PROGRAM [ARGUMENT]..." >&2
    exit 2
fi
ranks=$1
shift

# GPI-2 listens on fixed ports, so runs on one host take turns.
exec 9</dev/shm
flock --nonblock 9 || { echo "gaspi_run_local: waiting for another run on this host" >&2 && flock 9; }

machines=$(mktemp)
# shellcheck disable=SC2046
trap 'rm -f "$machines"; kill $(jobs -p) 2>/dev/null || :' EXIT
trap 'exit 130' INT TERM
for ((rank = 0; rank < ranks; rank++)); do echo localhost; done >"$machines"
export GASPI_MASTER=localhost GASPI_MFILE=$machines GASPI_NRANKS=$ranks GASPI_SET_NUMA_SOCKET=0

pids=()
for ((rank = 0; rank < ranks; rank++)); do
    GASPI_RANK=$rank GASPI_SOCKET=$rank "$@" 9<&- &
    pids+=($!)
done
# `wait -n` would overlook a rank that had already ended.
while [[ ${#pids[@]} -gt 0 ]]; do
    sleep 0.1
    for rank in "${!pids[@]}"; do
        kill -0 "${pids[rank]}" 2>/dev/null && continue
        wait "${pids[rank]}"
        unset "pids[rank]"
    done
done
