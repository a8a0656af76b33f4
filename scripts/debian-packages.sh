#!/usr/bin/env bash
# Installs whichever of the tests' Debian packages are missing. It needs root. With --list, it only names them.
set -euo pipefail

missing=()
/usr/bin/python3 -c 'import xxhash' 2>/dev/null || missing+=(python3-xxhash)
for need in nginx:nginx-light containerd:containerd ip:iproute2 unshare:util-linux openssl:openssl \
  chromium:chromium zsh:zsh fish:fish tmux:tmux lua5.1:lua5.1 git:git mount:mount \
  skopeo:skopeo docker-registry:docker-registry qemu-aarch64:qemu-user shellcheck:shellcheck; do
  PATH="$PATH:/usr/sbin" command -v "${need%%:*}" >/dev/null || missing+=("${need##*:}")
done
if [[ ${1-} == --list ]]; then
  command -v promtool >/dev/null || missing+=(prometheus)
  echo "${missing[*]}"
  exit 0
fi
if ((${#missing[@]} == 0)) && command -v promtool >/dev/null; then exit 0; fi

apt-get update -qq
if ((${#missing[@]})); then
  echo "Installing ${missing[*]}." >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
fi

# conda-forge has no promtool. Debian's comes with a server and its service, so only the one file is taken.
if ! command -v promtool >/dev/null; then
  echo "Installing promtool." >&2
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  chown _apt "$work"
  cd "$work"
  apt-get download -qq prometheus
  dpkg-deb --extract prometheus_*.deb .
  install usr/bin/promtool /usr/local/bin/
fi
