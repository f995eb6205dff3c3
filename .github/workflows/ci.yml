name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # A newer compiler brings new lints, which should not fail an unrelated change.
      - run: rustup toolchain install 1.95 --component rustfmt,clippy && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
        with:
          cache-directories: ~/.cache/mesa_shader_cache
      - run: bash .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - name: Fit a model with the wheel
        shell: bash
        run: |
          pip install dist/*.whl
          python -c "import numpy, tenfold; print(tenfold.tucker(numpy.ones((9, 8, 7)), ranks=1))"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
