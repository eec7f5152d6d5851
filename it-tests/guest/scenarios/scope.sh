# shellcheck shell=bash
# A scope that is killed is removed, with its usage, though systemd deletes the cgroup first.
# That is a race, so there are several.
scopes=(/sys/fs/cgroup/system.slice/scenario-{1..4}.scope)
defer systemctl stop 'scenario-*.scope'
for scope in "${scopes[@]}"; do
  systemd-run --quiet --collect --scope --unit "${scope##*/}" sleep infinity &
done
for scope in "${scopes[@]}"; do eventually grep -q 'populated 1' "$scope/cgroup.events"; done
sandbox root/job

gc cgroup reap --json --kill "${scopes[@]:1}"
check "the run succeeds" exited 0
for scope in "${scopes[@]:1}"; do check "${scope##*/} is removed" removed "$scope"; done
check "each has its usage" json '[.cgroups[].usage.cpu_usec > 0] == [true, true, true]'

gc rm --json root/job --cgroup "${scopes[0]}" --kill
check "rm --cgroup removes the tree" removed root/job
check "and has the scope's usage" json '.sandboxes[0].usage.cpu_usec > 0'
