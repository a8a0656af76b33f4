#!/bin/sh
# Runs a command in private network, mount and process namespaces, where a kubelet cannot touch the host and nothing
# outlives the command. Needs root.   Example: test/support/namespaces.sh npx vitest run FILE -t "one test"
set -eu
PATH="$PATH:/usr/sbin:/sbin"

if [ "${1-}" != --entered ]; then
  exec unshare --net --mount --pid --fork --mount-proc --kill-child sh "$0" --entered "$@"
fi
shift
[ $$ = 1 ] || { echo "--entered is for this script's own use." >&2; exit 2; }

mount --make-rprivate /
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
if [ ! -d /var/lib/kubelet ]; then
  mount -t tmpfs tmpfs /var/lib
  mkdir /var/lib/kubelet
fi
mount -t tmpfs tmpfs /var/lib/kubelet

# A kubelet writes these kernel settings unless they already read as it wants them.
mount --bind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
# Control groups are the host's too, and a drop-in under test may ask the kubelet to manage them.
for hierarchy in $(findmnt --raw --noheadings --output TARGET --types cgroup,cgroup2); do
  mount -o remount,bind,ro "$hierarchy"
done

# Both ends of the pair stay in here. The address is test/support/namespaces.ts's NODE_IP.
ip link set lo up
ip link add node0 type veth peer name node1
ip address add 192.0.2.10/24 dev node0
ip link set node0 up
ip link set node1 up

mkdir /run/tmp
touch /run/hashroll-test-namespaces
# Not exec: as process 1 this shell reaps orphans.
TMPDIR=/run/tmp "$@"
exit $?
