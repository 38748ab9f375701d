# For .github/workflows in your operator's repository. Change the four variables, and the build.
name: Hunt

on:
  pull_request:

permissions:
  contents: read

env:
  WORKBOOK_URL: ${{ vars.WORKBOOK_URL }} # the repository of Cache and Effect
  SCENARIO: tests/scale
  PROBE: ./bin/manager
  PLANS: tests/scale/plans

jobs:
  hunt:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - name: Build the operator
        run: make build
      - name: Install the workbook
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$WORKBOOK_URL" workbook
      - name: Replay the saved plans
        if: matrix.shard == 1
        run: |
          shopt -s nullglob
          for plan in "$PLANS"/*.toml; do
            workbook hunt "$SCENARIO" --probe "$PROBE" --plan "$plan" --out "hunts/$(basename "$plan" .toml)"
          done
      - name: Hunt
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: workbook hunt "$SCENARIO" --probe "$PROBE" --shard "$SHARD" --budget 20m --out hunts/all
      - name: Keep the pages, the plans and junit.xml
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: hunt-${{ matrix.shard }}
          path: hunts
