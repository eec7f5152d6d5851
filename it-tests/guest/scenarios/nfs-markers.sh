# shellcheck shell=bash
# Under root_squash, root's own .gc-keep and .gc-pause hold, though nobody owns them.
nfs_export export root_squash
nfs_mount_both export nfs
for v in 3 4; do
  sandbox nfs$v/running/{pinned,old} nfs$v/paused/old
  touch nfs$v/running/pinned/.gc-keep nfs$v/paused/.gc-pause
  [[ $(stat -c %U nfs$v/paused/.gc-pause) == nobody ]]
done
configure nfs{3,4}/{running,paused}

gc sweep --json
for v in 3 4; do
  check "v$v: .gc-keep holds" kept nfs$v/running/pinned pinned
  check "v$v: .gc-pause holds" kept nfs$v/paused/old paused
  check "v$v: a sandbox without a marker goes" removed nfs$v/running/old
done
