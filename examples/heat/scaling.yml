format: 1
description: the heat example on more and more threads
programs:
  heat:
    modules: [clompi]
    mpi: true
    primal: build/heat primal {size} {cycles}
    gradient: build/heat gradient {size} {cycles}
    time: 'took (\S+) s'
series:
  - {name: threads, scaling: strong, codes: [heat], threads: [1, 2, 4], size: 120000, cycles: 50}
