# shellcheck shell=bash
# The guest is its own NFS server.
: "${work:?}"

# Exports a new directory, with root_squash or no_root_squash. Under the first, root is nobody.
nfs_export() {
  [[ -e /proc/fs/nfsd/threads && $(</proc/fs/nfsd/threads) != 0 ]] || nfs_start
  mkdir -p "$1"
  [[ $2 != root_squash ]] || chown nobody:nogroup "$1"
  echo "$work/$1 127.0.0.1(rw,async,no_subtree_check,$2,fsid=$((SRANDOM % 1000000 + 1)))" >>/etc/exports
  exportfs -r
  defer exportfs -r
  defer truncate --size 0 /etc/exports
  defer unmount_all
}

nfs_start() { systemctl start nfs-server.service rpc-statd.service; }

# Takes a version, an exported directory, a mount point and more options.
nfs_mount() { mount --mkdir -t nfs -o "vers=$1${4:+,$4}" "127.0.0.1:$work/$2" "$3"; }

# Mounts an export as v3 at PREFIX3 and as v4 at PREFIX4, each showing a directory of its own.
nfs_mount_both() {
  local version
  for version in 3 4; do
    [[ -d $1/$version ]] || { mkdir "$1/$version" && chown --reference="$1" "$1/$version"; }
    nfs_mount "$version" "$1/$version" "$2$version" "${3:-}"
  done
}

# Mounts an export a second time. Other options give it a superblock, and a device, of its own.
nfs_mount_both_again() {
  local version
  nfs_mount_both "$1" "$3" acregmax=59
  for version in 3 4; do
    [[ $(stat -c %d "$2$version") != "$(stat -c %d "$3$version")" ]]
  done
}
