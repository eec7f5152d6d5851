# shellcheck shell=bash
# A volume whose directory the server has deleted is unmounted, and its sandbox goes.
nfs_export export no_root_squash
sandbox root/job{3,4} export/kept
mkdir export/{3,4}
for v in 3 4; do nfs_mount $v export/$v root/job$v/data actimeo=0; done
rmdir export/{3,4}
for v in 3 4; do
  run ls root/job$v/data
  said 'Stale file handle'
done

gc rm --json root/job{3,4}
for v in 3 4; do
  check "v$v: the sandbox goes" reported root/job$v removed
  check "v$v: the volume is unmounted" not mounted root/job$v/data
done
check "nothing is left" gone root/job{3,4}
check "the export is whole" whole export/kept
