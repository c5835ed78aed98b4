# A tag vVERSION publishes the packages and the image. A run by hand only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        if: github.event_name == 'push'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

      # First, while the tree holds nothing that was built.
      - name: Build the image
        run: |
          docker build --file deploy/Dockerfile --tag "bothy:${{ matrix.architecture }}" .
          docker run --rm "bothy:${{ matrix.architecture }}" bothy-agent --version
          docker save --output "image-${{ matrix.architecture }}.tar" "bothy:${{ matrix.architecture }}"

      - name: Build against glibc 2.28
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          docker run --rm --volume "$PWD:/src" --volume "$(rustc "+$rust" --print sysroot):/rust:ro" --workdir /src \
            docker.io/library/almalinux:8 bash -euc '
              dnf install --assumeyes gcc make
              for package in bothy-agent bothy bothy-manager; do
                PATH=/rust/bin:$PATH cargo build --locked --release --package "$package"
              done'

      - name: Package
        run: deploy/package --binaries target/release --out dist

      - name: Install and remove the packages on a system with that glibc
        run: |
          docker run --rm --volume "$PWD/dist:/dist:ro" docker.io/library/debian:10 bash -euc '
            dpkg --install /dist/*.deb
            for program in bothy-agent bothy bothy-manager; do "$program" --version; done
            dpkg --purge bothy bothy-manager'

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: |
            dist/
            image-*.tar
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true

      - name: Gather the checksums
        working-directory: dist
        run: |
          cat SHA256SUMS-* >SHA256SUMS
          rm SHA256SUMS-*
          sha256sum --check SHA256SUMS

      - name: Push the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/bothy:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "image-$architecture.tar"
            docker tag "bothy:$architecture" "$image-$architecture"
            docker push "$image-$architecture"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"

      - name: Make the release
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes dist/*
