format: 1
description: the LULESH port's trees, threads, sizes and memory
series:
  - {name: targets, codes: [port], variant: ser-single, every_target: true, size: 48, cycles: 100}
  - {name: threads, scaling: strong, codes: [port], variant: omp-single, threads: [1, 2], size: 48, cycles: 100}
  # Each has about as many zone-cycles.
  - {name: sizes, codes: [port], variant: ser-single, size: [30, 48, 65], cycles: [400, 100, 40]}
  - {name: cycles, codes: [port], variant: ser-single, size: 48, cycles: [20, 200]}
