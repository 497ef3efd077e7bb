format: 1
description: OpenMP with Enzyme's OpenMP optimisations, strong and weak scaling in one process
columns: [threads, size]
series:
  - name: strong
    scaling: strong
    codes: [port, cpp, raja]
    variant: ompOpt-single
    threads: [1, 8, 16, 24, 32, 40, 48, 56, 64]
    size: 96
    cycles: 100
    fitted: {threads: [1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64], size: 48, cycles: 20}
  - name: weak
    scaling: weak
    codes: [port, cpp, raja]
    variant: ompOpt-single
    threads: [1, 8, 27, 64]
    size: [24, 48, 72, 96]
    cycles: 100
    fitted: {threads: [1, 2, 4, 8, 27, 64], size: [24, 30, 38, 48, 72, 96]}
  - name: strong
    scaling: strong
    codes: [minibude]
    variant: ompOpt-single
    threads: [1, 8, 16, 24, 32, 40, 48, 56, 64]
    size: 96
    cycles: 8
    fitted: {threads: [1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64], size: 32, cycles: 2}
