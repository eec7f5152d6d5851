# shellcheck shell=bash
# A lock on .gc-lock keeps a sandbox, also one that only the NFS server knows of.
nfs_export export no_root_squash
nfs_mount_both export nfs
nfs_mount_both_again export nfs other
paths=(nfs{3,4}/{flock,fcntl,remote,released} local/{flock,fcntl,released})
sandbox "${paths[@]}"
touch "${paths[@]/%//.gc-lock}"
for view in other3 other4 local; do
  hold "exec 9<$view/flock/.gc-lock && flock --shared 9"
  hold_fcntl_lock $view/fcntl/.gc-lock
done
# Taken on the server's own disk, this lock is to the client what another node's would be.
for v in 3 4; do hold_fcntl_lock export/$v/remote/.gc-lock; done

gc rm --json --force "${paths[@]}"
for root in nfs3 nfs4 local; do
  check "$root: a shared flock(2) holds" kept $root/flock 'in-use|locked'
  check "$root: an fcntl(2) lock holds" kept $root/fcntl 'in-use|locked'
  [[ $root == local ]] || check "$root: another node's lock holds" kept $root/remote locked
  check "$root: the file without a lock does not" removed $root/released
done
