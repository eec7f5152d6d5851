# shellcheck shell=bash
# With a dead NFS server and writers stuck on it, a run ends, removes what it can and loses nothing.
nfs_export export no_root_squash
sandbox export/{idle,busy}{3,4} root/{idle,busy}{3,4} root/plain
writers=()
for v in 3 4; do
  nfs_mount $v export/idle$v root/idle$v/data timeo=20
  nfs_mount $v export/busy$v root/busy$v/data timeo=20
  (
    exec >root/busy$v/data/log
    until [[ -e server-is-dead ]]; do sleep 0.5; done
    exec dd if=/dev/zero bs=4k count=1 conv=fsync status=none
  ) &
  writers+=($!)
  eventually test -e export/busy$v/log
done
defer nfs_start
systemctl stop nfs-server.service
touch server-is-dead
for pid in "${writers[@]}"; do eventually grep -q '^State:.D' "/proc/$pid/status"; done

run timeout --signal=KILL 300 sandbox-gc rm --json --timeout 10s root/{idle,busy}{3,4} root/plain
check "the run ends, and fails" exited 1
check "a sandbox without NFS goes" removed root/plain
for v in 3 4; do
  check "v$v: a sandbox with an idle volume goes" removed root/idle$v
  check "v$v: one with a stuck writer stays" kept root/busy$v in-use
  check "v$v: and keeps its mount" mounted root/busy$v/data
done

nfs_start
for v in 3 4; do
  check "v$v: the write arrives once the server is back" eventually test -s export/busy$v/log
done
check "the volumes are whole" whole export/{idle,busy}{3,4}
