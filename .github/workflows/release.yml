# Builds the wheels and runs the test suite on each. Builds the source distribution, and checks that
# it compiles and runs. A tag also drafts a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  OPENBLAS_NUM_THREADS: 1

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      # Some test files depend on their line endings, which Git would change on Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2014"
      - name: Install the wheel
        run: python -m pip install "$(echo dist/*.whl)[all]" --group test
      - name: Run the tests, the manual's examples and those of the installed docstrings
        run: |
          python -m pytest -q -n auto tests README.md docs
          python -m pytest -q --pyargs itemcount
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build the package from the source distribution, and run the main job
        run: |
          rustup update stable
          python -m pip install dist/*.tar.gz
          itemcount paper
          itemcount analyze examples/survey.csv --answer q5 --treated arm --population region
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$(itemcount --version)" = "itemcount ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
