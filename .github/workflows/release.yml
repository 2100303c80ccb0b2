# Makes a draft release of a tag.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  commands:
    uses: ./.github/workflows/command.yml

  packages:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95 && make dist
      - run: tar --create --gzip --file lakelet-packages-linux-x86_64.tar.gz dist
      - uses: actions/upload-artifact@v4
        with:
          name: release-packages
          path: lakelet-*.tar.gz

  draft:
    needs: [commands, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: release-*
          merge-multiple: true
      - run: sha256sum lakelet-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." lakelet-*.tar.gz SHA256SUMS
