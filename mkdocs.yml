# `.venv/bin/mkdocs serve` shows the manual. scripts/test builds it, and fails on a broken link.
site_name: archstack
site_dir: build/manual
strict: true
theme:
  name: readthedocs
  # It would be loaded from another site.
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - concepts.md
  - Guides for users:
      - guides/using.md
      - guides/mirrors.md
      - guides/mpi.md
      - guides/compiling.md
      - guides/python.md
      - guides/enzyme.md
      - guides/researching.md
  - Guides for builders:
      - guides/coming-from.md
      - guides/failed-builds.md
      - guides/adding-a-target.md
      - guides/contributing.md
      - guides/upstream.md
  - Guides for sites:
      - guides/repository.md
      - guides/site.md
      - guides/upkeep.md
      - guides/security-updates.md
      - guides/versions.md
      - guides/upgrading.md
      - guides/publishing.md
      - guides/licensed.md
      - guides/cvmfs.md
      - guides/bot.md
  - Packages:
      - packages/base.md
      - packages/lulesh-port.md
      - packages/pair-energy.md
      - packages/enzyme-table.md
      - packages/enzyme-guard.md
      - packages/sc22.md
      - packages/apollo.md
      - packages/comprex.md
      - packages/lattice.md
      - packages/evidence.md
  - Reference:
      - reference/commands.md
      - reference/selection.md
      - reference/building.md
      - reference/rebuilding.md
      - reference/sources.md
      - reference/sandbox.md
      - reference/recipes.md
      - reference/audit.md
      - reference/checks.md
      - reference/studies.md
      - reference/report.md
      - reference/compare.md
      - reference/architecture.md
      - reference/limits.md
      - reference/figures.md
