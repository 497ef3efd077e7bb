format: 1
description: MPI with two OpenMP threads a rank, weak scaling
columns: [ranks, threads, size]
series:
  - name: weak
    scaling: weak
    codes: [port, cpp, raja]
    variant: omp-mpi
    ranks: [1, 8, 27]
    threads: 2
    size: 48
    cycles: 100
    fitted: {cycles: 20}
