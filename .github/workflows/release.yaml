# Publishes the images, the chart and the archives for a tag such as v0.1.0.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Name the release
        run: |
          registry="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          {
            echo "VERSION=$GITHUB_REF_NAME"
            echo "NUMBER=${GITHUB_REF_NAME#v}"
            echo "REGISTRY=$registry"
            echo "IMAGE=$registry/signpost:${GITHUB_REF_NAME#v}"
          } >>"$GITHUB_ENV"

      - name: Build the archives and the chart
        run: make dist chart

      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          printenv TOKEN | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          printenv TOKEN | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin

      # The images go first, so that no chart names one that does not exist.
      - name: Push the images
        run: |
          make image
          docker buildx build --push --platform linux/amd64,linux/arm64 --target hooks \
            --build-arg "VERSION=$VERSION" --tag "$REGISTRY/signpost-hooks:$NUMBER" .

      - name: Push the chart
        run: helm push "dist/signpost-$NUMBER.tgz" "oci://$REGISTRY/charts"

      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          prerelease=false
          if [[ $VERSION == *-* ]]; then prerelease=true; fi
          gh release create "$VERSION" --verify-tag --prerelease="$prerelease" --notes-file CHANGELOG.md \
            dist/*.tar.gz dist/checksums.txt "dist/signpost-$NUMBER.tgz"
