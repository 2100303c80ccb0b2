# Builds the command for each system around one component, and runs the demo with it.
name: Command

on:
  workflow_call:

permissions:
  contents: read

jobs:
  component:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && make component
      - uses: actions/upload-artifact@v4
        with:
          name: component
          path: target/lakelet.wasm

  command:
    needs: component
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x86_64, runner: ubuntu-22.04, more: kafka }
          - { system: linux-aarch64, runner: ubuntu-22.04-arm, more: kafka }
          - { system: macos-x86_64, runner: macos-15-intel, more: kafka }
          - { system: macos-aarch64, runner: macos-15, more: kafka }
          # Kafka's client is built with make.
          - { system: windows-x86_64, runner: windows-2025 }
          - { system: windows-aarch64, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      LAKELET_COMPONENT: component/lakelet.wasm
      FEATURES: cli,cloud,hdfs,rest,hive,postgres,mysql,${{ matrix.more }}
      SYSTEM: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: component
          path: component
      - run: rustup default 1.95
      - run: cargo build --release --locked --package lakelet --no-default-features --features "$FEATURES"
      - run: examples/demo/run
      - run: tar --create --gzip --file "lakelet-$SYSTEM.tar.gz" LICENSE -C target/release "lakelet$([[ $SYSTEM != windows* ]] || echo .exe)"
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.system }}
          path: lakelet-*.tar.gz
