format: 1
description: MPI, with a fixed size for each rank
columns: [ranks, size]
series:
  - name: weak
    scaling: weak
    codes: [port, cpp, raja, codipack]
    variant: ser-mpi
    ranks: [1, 8, 27, 64]
    size: 48
    cycles: 100
    fitted: {cycles: 20}
  # The artifact's script never passes its cycle count, so the program's default applies.
  - name: weak
    scaling: weak
    codes: [lulesh.jl]
    variant: ser-mpi
    ranks: [1, 8, 27, 64]
    size: 48
    cycles: 10
