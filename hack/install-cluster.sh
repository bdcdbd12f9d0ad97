#!/bin/sh
# Usage: install-cluster.sh DIR
# Puts etcd, kube-apiserver, kube-controller-manager and kubectl in DIR/bin,
# unless they are all in KUBEBUILDER_ASSETS or on PATH.
set -eu

dir=$1
kubernetes=1.34.3
etcd=3.6.5
: "${KUBERNETES_RELEASES:=https://dl.k8s.io/release}"
: "${ETCD_RELEASES:=https://github.com/etcd-io/etcd/releases/download}"

missing=
for program in etcd kube-apiserver kube-controller-manager kubectl; do
	PATH="${KUBEBUILDER_ASSETS:-$dir/bin}:$PATH:$dir/bin" command -v $program >/dev/null || missing="$missing $program"
done
[ -n "$missing" ] || exit 0
echo "Installing$missing in $dir" >&2

if command -v micromamba >/dev/null; then
	rm -rf "$dir"
	exec micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge \
		kubernetes-server=$kubernetes kubernetes-client etcd >&2
fi

if [ "$(uname -s)" != Linux ]; then
	echo "Kubernetes publishes its servers for Linux alone: install micromamba, or put$missing on PATH" >&2
	exit 1
fi
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# fetch URL SHA256
fetch() {
	curl --fail --silent --show-error --location --output "$work/${1##*/}" "$1"
	if [ "$(sha256sum <"$work/${1##*/}" | cut -d' ' -f1)" != "$2" ]; then
		echo "$1 does not match its published checksum" >&2
		exit 1
	fi
}

for program in kube-apiserver kube-controller-manager kubectl; do
	url=$KUBERNETES_RELEASES/v$kubernetes/bin/linux/$arch/$program
	fetch "$url" "$(curl --fail --silent --show-error --location "$url.sha256")"
done
name=etcd-v$etcd-linux-$arch
sums=$(curl --fail --silent --show-error --location "$ETCD_RELEASES/v$etcd/SHA256SUMS")
fetch "$ETCD_RELEASES/v$etcd/$name.tar.gz" "$(echo "$sums" | grep " $name.tar.gz" | cut -d' ' -f1)"
tar -xzf "$work/$name.tar.gz" -C "$work"
mkdir -p "$dir/bin"
install "$work/$name/etcd" "$work/kube-apiserver" "$work/kube-controller-manager" "$work/kubectl" "$dir/bin"
