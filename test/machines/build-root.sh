#!/usr/bin/env bash
# build-root.sh DIR: Debian 12 with a kernel, systemd and containerd, in DIR. Needs root, and Debian's mirrors.
set -euo pipefail
packages=(
  linux-image-cloud-amd64 systemd systemd-sysv udev dbus kmod procps curl iproute2 iptables
  containerd runc containernetworking-plugins busybox-static dnsmasq-base
)
# On Debian 12 the host's own mirrors serve. Elsewhere mmdebstrap picks Debian's.
mirrors=/etc/apt/sources.list.d/debian.sources
grep -qs bookworm "$mirrors" || mirrors=
mmdebstrap --quiet --variant=minbase --include="${packages[*]}" bookworm "$1" ${mirrors:+"$mirrors"}
