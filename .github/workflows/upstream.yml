# Builds the recipes whose archives are in no package registry, and uploads the records that prove it.
name: Build from upstream

on:
  workflow_dispatch:
  schedule:
    - cron: "17 2 1 * *"

permissions:
  contents: read
  actions: read

concurrency: upstream-${{ github.ref }}

jobs:
  sources:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq lmod python3-venv
      - run: scripts/from-upstream --check
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: result-sources
          path: from-upstream
          overwrite: true

  build:
    needs: sources
    # A mismatch in one easystack stops only what depends on that recipe.
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {easystack: sc22, runner: ubuntu-24.04, target: generic}
          - {easystack: comprex, runner: ubuntu-24.04, target: generic}
          - {easystack: apollo, runner: ubuntu-24.04, target: generic}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic}
          - {easystack: apollo, runner: ubuntu-24.04, target: generic/gfx90a}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic/gfx90a}
          # There is no prebuilt base for aarch64, so this one bootstraps GCC, and takes several runs.
          - {easystack: sc22, runner: ubuntu-24.04-arm, target: generic}
          # These need CUDA's licence: set the repository variable ACCEPT_EULA_FOR to CUDA if you accept it.
          - {easystack: apollo, runner: ubuntu-24.04, target: generic/cc80}
          - {easystack: lattice, runner: ubuntu-24.04, target: generic/cc80}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360
    env:
      ARCHSTACK_ROOT: /mnt/archstack
      # A resumed build needs its compilers' wrappers, which EasyBuild keeps in its temporary folder.
      EASYBUILD_TMPDIR: /mnt/archstack/.work/tmp
      EASYBUILD_ACCEPT_EULA_FOR: ${{ vars.ACCEPT_EULA_FOR }}
      EASYSTACK: ${{ matrix.easystack }}
      TARGET: ${{ matrix.target }}
      BUILD_MINUTES: 290
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Prepare the host
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq build-essential file libibverbs-dev libssl-dev lmod python3-venv zstd
          sudo install -d -o "$USER" "$ARCHSTACK_ROOT" /mnt/state /mnt/mirror
          mkdir -p "$EASYBUILD_TMPDIR"
          echo "NAME=$EASYSTACK-$RUNNER_ARCH-${TARGET//\//-}" >>"$GITHUB_ENV"

      # Caches go after a week and share 10 GB, so the stack travels as an artifact. One from a fork is never taken.
      - name: Find the last run's stack
        id: earlier
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=stack-$NAME" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME) | .id]
            | max // empty')
          echo "run=$run" >>"$GITHUB_OUTPUT"

      - uses: actions/download-artifact@v4
        if: steps.earlier.outputs.run
        with:
          name: stack-${{ env.NAME }}
          path: /mnt/state
          run-id: ${{ steps.earlier.outputs.run }}
          github-token: ${{ github.token }}

      - name: Unpack it
        if: steps.earlier.outputs.run
        run: tar --zstd -xpf /mnt/state/stack.tar.zst -C "$ARCHSTACK_ROOT" && rm /mnt/state/stack.tar.zst

      - name: Lock, check and build
        id: build
        run: scripts/from-upstream "$EASYSTACK" --target "$TARGET"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.build.outcome != 'skipped' }}
        with:
          name: result-${{ env.NAME }}
          path: from-upstream
          overwrite: true

      # Without the secret MIRROR_KEY, the run signs with a key of its own, whose public half lies in the mirror.
      - name: Make a mirror to pull from
        id: mirror
        if: ${{ !cancelled() && steps.build.outcome != 'skipped' }}
        env:
          MIRROR_KEY: ${{ secrets.MIRROR_KEY }}
        run: scripts/make-mirror /mnt/mirror --target "$TARGET"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.mirror.outcome == 'success' }}
        with:
          name: mirror-${{ env.NAME }}
          path: /mnt/mirror
          compression-level: 0
          overwrite: true

      # Anyone can download an artifact, and CUDA and ComprEx may not be passed on. The next run installs them again.
      # The posix format keeps the exact times, by which make and Ninja know what is done.
      - name: Pack the stack, with its unfinished builds
        id: pack
        if: ${{ !cancelled() && steps.build.outcome != 'skipped' }}
        run: |
          tar --zstd --format=posix -cf /mnt/state/stack.tar.zst -C "$ARCHSTACK_ROOT" --exclude=./.work/sources \
            --exclude=ComprEx --exclude='*/software/CUDA' --exclude='*/modules/*/CUDA' --exclude='./.work/*/CUDA' .

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.pack.outcome == 'success' }}
        with:
          name: stack-${{ env.NAME }}
          path: /mnt/state/stack.tar.zst
          compression-level: 0
          retention-days: 45
          overwrite: true
