# shellcheck shell=bash
# as-owner ages, judges and deletes a private sandbox as its owner, and as nobody else.
nfs_export export root_squash
sandbox export/{3,4}/{old,young,locked,pinned,mixed,bobs,roots}/sub
touch export/{3,4}/{locked/.gc-lock,mixed/sub/by-bob}
chown -R alice: export/{3,4}/{old,young,locked,pinned,mixed}
chown -R bob: export/{3,4}/{bobs,mixed/sub}
touch export/{3,4}/pinned/.gc-keep
chmod -R go= export/{3,4}/*
chmod 1777 export/{3,4}
find export -exec touch -d '2 days ago' {} +
touch export/{3,4}/young/sub/canary
nfs_mount_both export nfs
for v in 3 4; do hold_fcntl_lock export/$v/locked/.gc-lock; done
defer rm -f "${config:?}"
for v in 3 4; do
  printf '[[root]]\npath = "%s"\nolder-than = "1d"\ntrust-mtime = true\nas-owner = true\n' "${work:?}/nfs$v"
done >"$config"

# Root cannot look into these through the mount, so the server's side tells what is left.
stays() { reported "nfs$v/$1" "$2" && whole "export/$v/$1/sub"; }
goes() { reported "nfs$v/$1" removed && [[ ! -e export/$v/$1 ]]; }
gc sweep --json
for v in 3 4; do
  check "v$v: one user's old sandbox goes" goes old
  check "v$v: another user's goes in the same run" goes bobs
  check "v$v: a new file deep inside is seen" stays young 'kept young'
  check "v$v: a lock is seen" stays locked 'kept locked'
  check "v$v: root's pin is seen" stays pinned 'kept pinned'
  check "v$v: a sandbox of root's stays" stays roots 'kept|failed'
  check "v$v: one with another user's private directory is not removed" reported nfs$v/mixed 'kept|failed'
  check "v$v: and that user's file is still there" test -n "$(find export/$v -name by-bob)"
done
