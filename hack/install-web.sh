#!/bin/sh
# Installs the dashboard's build tools, and what its tests need, unless they are current.
set -eu
cd "$(dirname "$0")/../web"
if ! command -v npm >/dev/null; then
	echo "Node.js 20 is not installed, so the dashboard cannot be built, and its tests of sign-in and in a browser are skipped" >&2
	exit
fi
cmp -s package-lock.json node_modules/.installed && exit
npm ci --no-audit --no-fund --loglevel=error
cp package-lock.json node_modules/.installed
