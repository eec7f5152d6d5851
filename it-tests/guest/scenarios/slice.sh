# shellcheck shell=bash
# An empty slice is not called removed while its unit stays.
unit=scenario-empty.slice
cgroup=/sys/fs/cgroup/scenario.slice/$unit
defer systemctl stop scenario.slice
systemctl start $unit
[[ -d $cgroup ]]

gc cgroup reap --json "$cgroup"
if unit_has $unit ActiveState active; then
  check "the unit stays, so the run does not succeed" not exited 0
  check "and the cgroup stays" test -d "$cgroup"
  check "the advice is to stop the unit" said 'systemctl stop'
else
  check "the unit is stopped, and the cgroup removed" removed "$cgroup"
fi
