#!/usr/bin/env bash
# Usage: water.sh GMX COPIES STEPS
# Writes water.tpr: GROMACS's own box of 216 water molecules, COPIES times along each axis, with PME.
set -eu
gmx=$1 copies=$2 steps=$3

cat >water.top <<EOF
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
SOL $((216 * copies ** 3))
EOF
cat >water.mdp <<EOF
nsteps = $steps
dt = 0.002
coulombtype = PME
rcoulomb = 1.0
rvdw = 1.0
nstenergy = $steps
EOF
data=$("$gmx" --version | sed -n 's/^Data prefix: *//p')
"$gmx" -quiet genconf -f "$data/share/gromacs/top/spc216.gro" -nbox "$copies" "$copies" "$copies" -o water.gro
"$gmx" -quiet grompp -f water.mdp -c water.gro -p water.top -o water.tpr
