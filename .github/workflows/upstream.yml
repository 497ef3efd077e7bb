# Builds the recipes whose archives are in no package registry, and uploads the records that prove it.
name: Build from upstream

on:
  workflow_dispatch:
  schedule:
    - cron: "17 2 1 * *"

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {easystack: sc22, runner: ubuntu-24.04, target: generic}
          - {easystack: sc22, runner: ubuntu-24.04-arm, target: generic}
          - {easystack: comprex, runner: ubuntu-24.04, target: generic}
          - {easystack: apollo, runner: ubuntu-24.04, target: generic}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic}
          - {easystack: apollo, runner: ubuntu-24.04, target: generic/gfx90a}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic/gfx90a}
          # These need CUDA's licence: set the repository variable ACCEPT_EULA_FOR to CUDA if you accept it.
          - {easystack: apollo, runner: ubuntu-24.04, target: generic/cc80}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic/cc80}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    env:
      ARCHSTACK_ROOT: /mnt/archstack
      EASYBUILD_ACCEPT_EULA_FOR: ${{ vars.ACCEPT_EULA_FOR }}
      EASYSTACK: ${{ matrix.easystack }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install what EasyBuild's recipes expect of the host
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq build-essential file libibverbs-dev libssl-dev lmod python3-venv
          sudo install -d -o "$USER" "$ARCHSTACK_ROOT"

      # A first build can outlast a job. The next run goes on from what this one installed.
      - uses: actions/cache/restore@v4
        id: stack
        with:
          path: ${{ env.ARCHSTACK_ROOT }}/versions
          key: ${{ matrix.easystack }}-${{ matrix.runner }}-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ matrix.easystack }}-${{ matrix.runner }}-${{ matrix.target }}-

      - name: Download the sources, and record the missing checksums
        run: scripts/archstack sources lock "$EASYSTACK" --target "$TARGET"

      - name: Build
        run: timeout --signal=INT 320m scripts/archstack build "$EASYSTACK" --target "$TARGET"

      - name: Collect the records, the checksums and the logs of failures
        if: ${{ !cancelled() }}
        run: |
          mkdir -p result
          git diff -- easyconfigs >result/checksums.patch
          if [ -d "$ARCHSTACK_ROOT/.work/logs" ]; then cp -r "$ARCHSTACK_ROOT/.work/logs" result; fi
          scripts/archstack evidence dry-run
          scripts/archstack evidence collect
          cp -r evidence result

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: evidence-${{ matrix.easystack }}-${{ matrix.runner }}-${{ strategy.job-index }}
          path: result

      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.ARCHSTACK_ROOT }}/versions
          key: ${{ steps.stack.outputs.cache-primary-key }}
