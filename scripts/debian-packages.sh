#!/usr/bin/env bash
# Installs whichever of the tests' Debian packages are missing. It needs root.
set -euo pipefail

missing=()
/usr/bin/python3 -c 'import xxhash' 2>/dev/null || missing+=(python3-xxhash)
for need in nginx:nginx-light containerd:containerd ip:iproute2 unshare:util-linux openssl:openssl \
  chromium:chromium zsh:zsh fish:fish tmux:tmux; do
  PATH="$PATH:/usr/sbin" command -v "${need%%:*}" >/dev/null || missing+=("${need##*:}")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}." >&2
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
