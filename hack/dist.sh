#!/bin/sh
# Usage: dist.sh VERSION OS/ARCH...
set -eu
version=$1
shift
mkdir -p dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	folder=dist/${os}_$arch
	GOOS=$os GOARCH=$arch go build -trimpath -o "$folder/flotilla" \
		-ldflags "-s -w -X github.com/flotilla-cd/flotilla/internal/cli.release=$version" ./cmd/flotilla
	cp LICENSE README.md "$folder"
	tar -czf "dist/flotilla_${version}_${os}_$arch.tar.gz" -C "$folder" flotilla LICENSE README.md
done
cd dist
$(command -v sha256sum || echo shasum -a 256) "flotilla_${version}"_*.tar.gz >checksums.txt
