# Publishes the image, the chart and the package when a tag such as v0.2.0 is pushed.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: node:20-bookworm
      # The tests run real kubelets in namespaces of their own.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD" && bash .ci/run

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: write
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24

      - name: Check that the tag is the version of the package and of the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$version" = "$(jq -r .version package.json)"
          grep -qxF "version: $version" deploy/helm/hashroll/Chart.yaml
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      - name: Check that the Node.js in the executables is the official one
        run: |
          node scripts/ready.js
          node --input-type=module --eval '
            import { NODE_BUILDS, NODE_VERSION } from "./scripts/single-file.js";
            for (const { arch, sha256 } of Object.values(NODE_BUILDS)) console.log(NODE_VERSION, arch, sha256);
          ' | while read -r version arch sha256; do
            curl -fsS "https://nodejs.org/dist/v$version/node-v$version-linux-$arch.tar.gz" |
              tar -xzO "node-v$version-linux-$arch/bin/node" | sha256sum | grep "^$sha256 "
          done

      # Debian as it was at the time of the commit, so that anyone can build the same digest later.
      - name: Build
        run: |
          time=$(TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%dT%H%M%SZ)
          export DEBIAN_MIRROR=https://snapshot.debian.org/archive/debian/$time
          mkdir -p build/release
          # Ubuntu's copy of Debian's keys can be older than the release of Debian that the image is made from.
          docker run --rm --volume "$PWD:/source" --workdir /source --env DEBIAN_MIRROR node:24-trixie \
            node scripts/image.js build/release | tee build/digest
          printf "Image: %s\n\nBuilt with DEBIAN_MIRROR=%s\n" \
            "$REPOSITORY@$(cut -d ' ' -f 2 build/digest)" "$DEBIAN_MIRROR" >build/notes.md
          npm pack --pack-destination build/release
          cp -r deploy/helm/hashroll build/chart
          sed -i "s|^image: \"\"$|image: $REPOSITORY:$VERSION|" build/chart/values.yaml
          helm package build/chart --destination build

      - name: Publish the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          skopeo copy --all --preserve-digests oci-archive:build/release/image.tar "docker://$REPOSITORY:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "build/hashroll-$VERSION.tgz" "oci://$REPOSITORY/charts"

      # npm must list this workflow as a trusted publisher of the package. It then needs no token.
      - name: Publish the package
        run: npm publish --provenance "./build/release/hashroll-$VERSION.tgz"

      - name: Publish the executables and the lists of contents
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file build/notes.md build/release/*
