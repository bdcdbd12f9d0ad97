name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with: {go-version-file: go.mod}
    - run: make test
    - run: |
        make image VERSION="$GITHUB_REF_NAME" ARCH=amd64
        make image VERSION="$GITHUB_REF_NAME" ARCH=arm64
        make dist VERSION="$GITHUB_REF_NAME"
        helm package config/chart --destination dist --version "${GITHUB_REF_NAME#v}" --app-version "$GITHUB_REF_NAME"
    - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*.tar.gz dist/*.oci.tar dist/*.tgz dist/checksums.txt
      env:
        GH_TOKEN: ${{ github.token }}
