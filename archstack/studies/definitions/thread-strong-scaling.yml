format: 1
description: Julia's threads on miniBUDE, beside the port's
columns: [threads]
series:
  - name: strong
    scaling: strong
    codes: [minibude.jl]
    variant: omp-single
    threads: [1, 8, 16, 24, 32, 40, 48, 56, 64]
    size: 0
    cycles: 8
    fitted: {threads: [1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64], cycles: 2}
  - name: strong
    scaling: strong
    codes: [port]
    variant: omp-single
    threads: [1, 8, 16, 24, 32, 40, 48, 56, 64]
    size: 96
    cycles: 100
    fitted: {threads: [1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64], size: 48, cycles: 20}
