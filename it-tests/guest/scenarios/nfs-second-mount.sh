# shellcheck shell=bash
# A job that works, or holds a lock, through a second mount of the export keeps its sandbox.
nfs_export export no_root_squash
nfs_mount_both export nfs
nfs_mount_both_again export nfs other
sandbox nfs{3,4}/{cwd,open,locked,deep,old}
for v in 3 4; do
  hold "cd other$v/cwd"
  hold "exec 9<other$v/open/canary"
  hold "exec 9<other$v/locked && flock 9"
  # This mount starts further down in the export.
  nfs_mount $v export/$v/deep deep$v acregmax=58
  hold "cd deep$v"
done

gc rm --json nfs{3,4}/{cwd,open,locked,deep,old}
for v in 3 4; do
  check "v$v: a working directory is seen" kept nfs$v/cwd in-use
  check "v$v: an open file is seen" kept nfs$v/open in-use
  check "v$v: a lock on the top directory is seen" kept nfs$v/locked locked
  check "v$v: a mount of the sandbox itself is seen" kept nfs$v/deep 'in-use|exported'
  check "v$v: an unused sandbox goes" removed nfs$v/old
done
