name: Newest agents

on:
  schedule:
    - cron: "17 4 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  long:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: python:3.12-bookworm
      # Tests kill daemons, and something must reap them.
      options: --init --shm-size 1g
    env:
      NEWEST_AGENTS: "1" # In place of the versions in tests/rig/pins.toml.
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*'
      - run: scripts/test -m long
      - if: ${{ !cancelled() }}
        run: scripts/test tests/conformance
