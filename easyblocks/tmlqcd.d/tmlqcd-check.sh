#!/bin/sh
# tmlqcd-check reference: the first trajectory of upstream's two-flavour sample gives upstream's plaquette.
# tmlqcd-check offload:   runs a short HMC with the force on the host and on the GPU, for `archstack compare`.
# Each run gets a new folder in the current one.
set -eu
shared=$(dirname "$(readlink -f "$0")")/../share/tmlqcd
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}" QUDA_ENABLE_TUNING=0

fail() {
    echo "tmlqcd-check: $1" >&2
    exit 1
}

# hmc FOLDER RANKS TRAJECTORIES SED-SCRIPT INPUT
hmc() {
    # hmc_tm would append to an earlier run's output.
    mkdir "$1" || fail "remove $1, or run this in another folder."
    sed "$4" "$shared/$5" >"$1/hmc.input"
    (cd "$1" && mpirun -n "$2" hmc_tm -f hmc.input >log 2>&1) || fail "hmc_tm failed: $(tail -n 20 "$1/log")"
    [ "$(grep -c . "$1/output.data")" = "$3" ] || fail "$1/output.data does not hold $3 trajectories."
}

case ${1:-} in
reference)
    hmc reference 2 1 's/^Measurements *=.*/Measurements = 1/' sample-input/sample-hmc-rgmixedcg-tmcloverdetratio.input
    # The value and the relative tolerance are those of upstream's own tests.
    awk '{ exit !($2 ~ /^0\.[0-9]+$/ && ($2 / 0.291802998161 - 1) ^ 2 < 1e-8) }' reference/output.data ||
        fail "the plaquette should be 0.291803: $(cat reference/output.data)"
    echo "reference: passed"
    ;;
offload)
    hmc host 1 3 '/^#gpu/d' offload.input
    hmc gpu 1 3 's/^#gpu //' offload.input
    grep -q QUDA gpu/log || fail "the second run did not use QUDA."
    echo "Now run: archstack compare host/output.data gpu/output.data"
    ;;
*)
    echo "Usage: tmlqcd-check reference|offload" >&2
    exit 2
    ;;
esac
