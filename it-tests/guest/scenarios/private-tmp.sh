# shellcheck shell=bash
# From a unit with PrivateTmp, rm leaves alone a tree in which the host has mounts.
sandbox root/{mounted,plain}
bind_volume volume root/mounted/data

run systemd-run --quiet --wait --pipe --collect --same-dir -p PrivateTmp=yes \
  sandbox-gc rm --json root/{mounted,plain}
check "the run fails" not exited 0
check "the tree is whole, under its own name" whole root/mounted
check "nothing is in the trash" no_trash_in root
check "the host still has the mount there" mounted root/mounted/data
check "the volume is whole" whole volume
check "the report blames the namespace" said 'namespace|PrivateTmp'
check "a tree without mounts goes" reported root/plain removed
