name: Test and build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        rust: [stable]
        include:
          - { os: ubuntu-latest, rust: "1.88" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ matrix.rust }} --profile minimal
      - run: cargo +${{ matrix.rust }} test --locked

  build:
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
          - { os: macos-latest, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      # On Linux this builds against an old glibc, so the command is taken from the wheel.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --out wheels --target-dir target-wheel
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - name: Try the wheel
        run: |
          python -m pip install --no-index wheels/*.whl
          python -c "import whichgpu; print(whichgpu.discover().gpus)"
      - name: Gather the command and the C libraries
        run: |
          cargo build --release --locked -p whichgpu-c
          mkdir dist
          python -c "import shutil, whichgpu; shutil.copy(whichgpu.binary(), 'dist')"
          cp wheels/*.whl target/release/*whichgpu_c.* crates/whichgpu-c/include/whichgpu.h LICENSE-* dist
          rm dist/*.d
          tar -czf "whichgpu-${{ matrix.target }}.tar.gz" -C dist .
      - uses: actions/upload-artifact@v4
        with:
          name: whichgpu-${{ matrix.target }}
          path: whichgpu-*.tar.gz
