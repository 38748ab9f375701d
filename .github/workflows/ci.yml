name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux, os: ubuntu-24.04, command: bash .ci/run }
          - { name: kind, os: ubuntu-24.04, command: make test-kind }
          - { name: macOS, os: macos-15, command: make test-unit && make demo }
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Set up Rust and the PATH
        run: |
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - name: Allow the grader's sandbox its user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install an etcd that is new enough for the full control plane
        if: matrix.name == 'Linux'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download v3.5.21 --repo etcd-io/etcd --pattern '*-linux-amd64.tar.gz' --output - |
            tar -xzf - -C "$RUNNER_TEMP"
          echo "ETCD=$RUNNER_TEMP/etcd-v3.5.21-linux-amd64/etcd" >> "$GITHUB_ENV"
      - run: ${{ matrix.command }}
      - name: Keep the traces of wrong verdicts
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: traces-${{ matrix.name }}
          path: .workbook/traces
          include-hidden-files: true
          if-no-files-found: ignore
