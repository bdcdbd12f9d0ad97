#!/bin/sh
# The dashboard's tests need Chromium. Only root has it installed unasked.
set -eu
command -v "${CHROMIUM:-chromium}" >/dev/null && exit
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
else
	echo "Chromium is not installed, so the browser test is skipped: put it on PATH, or name it in CHROMIUM" >&2
fi
