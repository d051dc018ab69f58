name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3"]
    container:
      image: python:${{ matrix.python }}-bookworm
      # Tests kill daemons, and something must reap them.
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*'
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - name: Install the system's programs
        run: |
          brew install tmux bash
          printf '#!/bin/sh\nexec "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" "$@"\n' \
            >"$(brew --prefix)/bin/chromium"
          chmod +x "$(brew --prefix)/bin/chromium"
      - run: .ci/run
