# shellcheck shell=bash
# An LVM volume in a sandbox is unmounted, and keeps its data.
truncate --size 32M disk
loop=$(losetup --find --show disk)
defer losetup --detach "$loop"
vgcreate --quiet jobs "$loop"
defer vgremove --force jobs
defer unmount_all
lvcreate --quiet --yes --size 16M --name data jobs
mkfs.ext4 -q /dev/jobs/data
sandbox root/old
mount --mkdir /dev/jobs/data root/old/data
sandbox root/old/data

gc rm --json root/old
check "the sandbox goes" removed root/old
check "nothing holds the volume open" test "$(dmsetup info -c --noheadings -o open jobs-data)" -eq 0
mount --mkdir /dev/jobs/data again
check "its data is whole" whole again
