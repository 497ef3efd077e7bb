format: 1
description: MPI, with a fixed total size
columns: [ranks, size]
series:
  - name: strong
    scaling: strong
    codes: [port, cpp, raja, codipack, lulesh.jl]
    variant: ser-mpi
    ranks: [1, 8, 27, 64]
    size: [192, 96, 64, 48]
    cycles: 10
    fitted: {size: [96, 48, 32, 24]}
