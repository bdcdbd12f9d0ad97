#!/bin/sh
# Usage: install-sops.sh DIR
# Puts sops and age-keygen in DIR/bin, unless they are on PATH. Only tests use them.
set -eu

dir=$1
if PATH="$PATH:$dir/bin" command -v sops >/dev/null && PATH="$PATH:$dir/bin" command -v age-keygen >/dev/null; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "The tests of encrypted files need sops and age-keygen: install micromamba, or put them on PATH" >&2
	exit 0
fi
echo "Installing sops and age in $dir" >&2
rm -rf "$dir"
exec micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge go-sops=3.13.1 age >&2
