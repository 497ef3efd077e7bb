# Runs the publishing tests against a real CernVM-FS server, which no package registry has.
name: Publish to CernVM-FS

on:
  workflow_dispatch:
  push:
    paths: [archstack/publishing/**, tests/publishing/**, .github/workflows/cvmfs.yml]

permissions:
  contents: read

jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install the server
        run: |
          curl -fsSLO https://cvmrepo.s3.cern.ch/cvmrepo/apt/cvmfs-release-latest_all.deb
          sudo dpkg -i cvmfs-release-latest_all.deb
          sudo apt-get update -qq
          sudo apt-get install -y -qq apache2 cvmfs cvmfs-server lmod python3-venv squashfs-tools zstd
          sudo systemctl start apache2

      - name: Install a bubblewrap that has overlays
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/bwrap" --override-channels --channel conda-forge 'bubblewrap>=0.11'
          sudo ln -s "$RUNNER_TEMP/bwrap/bin/bwrap" /usr/local/bin/bwrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Test
        run: |
          command -v cvmfs_server
          sudo CI=true scripts/test tests/publishing
