# All tests, the thorough ones included, on the oldest and the newest Python.
name: Tests

on:
  workflow_dispatch:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        image: ["debian:12", "debian:13"]
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    container:
      image: ${{ matrix.image }}
      # For namespaces and Slurm; an overlay cannot lie on the container's own.
      options: --privileged --volume /mnt:/tmp
    steps:
      # The runner's /mnt is writable only by root, and apt gives up root to download.
      - run: chmod 1777 /tmp
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git && git config --system safe.directory '*'
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The tests of the promises run the released commit.
          fetch-depth: 0
      - run: .ci/run --all
