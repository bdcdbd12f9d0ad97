#!/bin/sh
# Usage: install-promtool.sh DIR
# Puts promtool in DIR/bin, unless it is on PATH. Only tests use it.
# It is unpacked from Debian's package, because installing that would start a server, and conda-forge's lacks it.
set -eu

dir=$1
PATH="$PATH:$dir/bin" command -v promtool >/dev/null && exit
if ! command -v apt-get >/dev/null; then
	echo "The tests of the alert rules need promtool, which comes with Prometheus: put it on PATH" >&2
	exit 0
fi
echo "Installing promtool in $dir" >&2
if [ "$(id -u)" = 0 ]; then
	apt-get update -qq
fi

# Newer releases of Debian give it a package of its own.
package=prometheus
if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then
	package=promtool
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb files)
mkdir -p "$dir/bin"
install "$work/files/usr/bin/promtool" "$dir/bin"
