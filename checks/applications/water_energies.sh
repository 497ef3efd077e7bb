#!/usr/bin/env bash
# Usage: water_energies.sh GMX LAUNCHER...
# Runs 20 steps of a water box, and prints how far the energies are from those of conda-forge's GROMACS 2025.2.
set -eu -o pipefail
gmx=$1
shift
"${0%/*}/water.sh" "$gmx" 2 20
OMP_NUM_THREADS=1 "$@" "$gmx" -quiet mdrun -deffnm water -ntomp 1
printf 'Potential\nKinetic\n' | "$gmx" -quiet energy -f water.edr -xvg none -o energies.xvg
awk 'NR == 1 { print "First potential off by =", $2 / -80020.52 - 1 }
     NR == 2 { print "Last potential off by =", $2 / -86333.75 - 1; print "Last kinetic off by =", $3 / 6396.157 - 1 }' \
    energies.xvg
