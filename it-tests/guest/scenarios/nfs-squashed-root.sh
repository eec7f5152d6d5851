# shellcheck shell=bash
# A user's sandbox that a squashed root cannot delete stays in place, with advice that works.
nfs_export export root_squash
sandbox export/{3,4}/{by-hand,root/swept}/{.,sub}
chown -R alice: export/{3,4}/{by-hand,root/swept}
# Root may rename what is in these, but not empty it.
chmod 777 export/{3,4} export/{3,4}/root
nfs_mount_both export nfs

in_place() { whole "export/$1" "export/$1/sub" && no_trash_in "export/${1%/*}"; }
gc rm --json nfs{3,4}/by-hand
check "rm fails" exited 1
check "each row advises as-owner" json '[.sandboxes[].detail | test("as-owner")] == [true, true]'
for v in 3 4; do check "v$v: rm leaves it whole, under its name" in_place $v/by-hand; done

configure nfs{3,4}/root
gc sweep --json
check "a sweep advises as-owner" said as-owner
for v in 3 4; do check "v$v: and leaves it whole, under its name" in_place $v/root/swept; done

gc rm --json --as-owner nfs{3,4}/by-hand
for v in 3 4; do check "v$v: the advice works" removed nfs$v/by-hand; done
