# shellcheck shell=bash
# A chroot with the machine's real /dev, /proc, /sys and /run goes, and they stay as they were.
sandbox root/{shared,slave} /run/chroot-scenario
defer rm -r /run/chroot-scenario
machine_mounts() { grep -vF "${work:?}" /proc/self/mountinfo; }
before=$(machine_mounts)
for directory in dev proc sys run; do
  mount --mkdir --rbind "/$directory" "root/shared/$directory"
  mount --mkdir --rbind --make-rslave "/$directory" "root/slave/$directory"
done

gc rm --json root/{shared,slave}
check "one with shared binds goes" removed root/shared
check "one with slave binds goes" removed root/slave
check "the machine has the same mounts, with the same propagation" test "$(machine_mounts)" = "$before"
check "/run is whole" whole /run/chroot-scenario
check "/dev is whole" test -c /dev/null -a -b /dev/vda
