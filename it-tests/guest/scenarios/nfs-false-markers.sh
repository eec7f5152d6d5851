# shellcheck shell=bash
# Nobody's marker does not count where all can write or root is not squashed, and we are told.
nfs_export squashed root_squash
nfs_export trusting no_root_squash
nfs_mount_both squashed squashed
nfs_mount_both trusting trusting
marked=(squashed{3,4}/open/job trusting{3,4}/root/job local/job)
sandbox "${marked[@]}" squashed{3,4}/paused/job
chmod 777 squashed{3,4}/open/job
chmod 1777 squashed{3,4}/paused
touch "${marked[@]/%//.gc-keep}" squashed{3,4}/paused/.gc-pause
chown -R nobody:nogroup trusting{3,4}/root local
configure "${marked[@]%/job}" squashed{3,4}/paused

for path in squashed3/open/job squashed4/paused/job local/job; do
  gc explain $path
  check "explain $path says that the marker does not count" said 'does not count'
done
gc status
check "status says so too" said 'does not count'
check "it names both kinds" said '\.gc-keep.*\.gc-pause'

gc sweep --json
for path in "${marked[@]}" squashed{3,4}/paused/job; do
  check "$path goes" removed "$path"
done
