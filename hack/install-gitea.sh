#!/bin/sh
# Usage: install-gitea.sh DIR
# Puts gitea in DIR/bin, unless it is there or on PATH.
set -eu

dir=$1
PATH="$PATH:$dir/bin" command -v gitea >/dev/null && exit
if ! command -v micromamba >/dev/null; then
	echo "Gitea is not installed, so its test is skipped: put it on PATH, or install micromamba" >&2
	exit
fi
echo "Installing gitea in $dir" >&2
rm -rf "$dir"
exec micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge gitea=1.25.5 >&2
