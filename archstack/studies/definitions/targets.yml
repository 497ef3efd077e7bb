format: 1
description: one core, in every installed tree that the host can run
series:
  - name: targets
    codes: [port, cpp, raja]
    variant: ser-single
    every_target: true
    size: 48
    cycles: 20
