# Builds what a release is made of, and keeps it with the run. It publishes to no registry.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, so that the binaries need no newer glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: {node-version: 20}
      - uses: astral-sh/setup-uv@v6
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Binaries
        run: |
          cargo build --locked --release -p mirage-cli -p mirage-data-plane -p mirage-command-plane
          mkdir dist
          tar -czf "dist/mirage-$(rustc --print host-tuple).tar.gz" LICENSE \
            -C target/release mirage mirage-data-plane mirage-command-plane
      - name: npm package
        run: |
          npm ci --ignore-scripts --prefix client/typescript
          MIRAGE_BIN=target/release/mirage client/typescript/scripts/tarball.sh dist
      - name: Wheel
        run: uv build --wheel --out-dir dist client/python
      - name: Source distribution
        if: matrix.runner == 'ubuntu-22.04'
        run: uv build --sdist --out-dir dist client/python
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: dist

  deployment:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: mkdir dist
      - name: Image
        run: |
          docker build --file deploy/Dockerfile --tag mirage .
          docker save mirage | gzip > dist/mirage-image.tar.gz
        shell: bash
      - name: Chart
        run: helm package deploy/helm/mirage --destination dist
      - uses: actions/upload-artifact@v4
        with:
          name: deployment
          path: dist
