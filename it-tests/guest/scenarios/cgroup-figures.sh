# shellcheck shell=bash
# A cgroup's figures are the kernel's own, with I/O and an OOM kill among them.
parent=/sys/fs/cgroup/figures
mkdir -p "$parent"
for level in /sys/fs/cgroup "$parent"; do echo '+memory +pids +io' >"$level/cgroup.subtree_control"; done
cgroup=$(sandbox-gc cgroup create "$parent" --name job)
defer rmdir "$cgroup" "$parent"
echo 32M >"$cgroup/memory.max"
echo 0 >"$cgroup/memory.swap.max"
hold "echo 0 >$cgroup/cgroup.procs
  dd if=/dev/zero of=file bs=1M count=4 oflag=direct status=none
  dd if=file of=/dev/null bs=1M count=2 iflag=direct status=none
  ! dd if=/dev/zero of=/dev/null bs=64M count=1 status=none"
# Frozen, and with its writes done, the job's figures stand still.
echo 1 >"$cgroup/cgroup.freeze"
sync

field() { awk -v key="$2" '$1 == key { print $2 }' "$cgroup/$1"; }
io() { grep -oP "$1=\K\d+" "$cgroup/io.stat" | awk '{ sum += $1 } END { print sum }'; }
gc cgroup usage --json "$cgroup"
check "CPU time" json "[.usage | .cpu_usec, .cpu_user_usec, .cpu_system_usec] ==
  [$(field cpu.stat usage_usec), $(field cpu.stat user_usec), $(field cpu.stat system_usec)]"
check "peak memory" json ".usage.memory_peak_bytes == $(<"$cgroup/memory.peak")"
# The kernel charges memory in batches of 64 pages, and hands the rest back when it likes.
check "memory" json ".usage.memory_bytes - $(<"$cgroup/memory.current") | fabs <= 262144"
check "one task and one OOM kill" json '.usage | .tasks == 1 and .oom_kills == 1'
check "I/O" json ".usage | .io_read_bytes == $(io rbytes) and .io_write_bytes == $(io wbytes)
  and .io_read_bytes >= 2097152 and .io_write_bytes >= 4194304"

gc cgroup reap --json --kill "$cgroup"
check "it is reaped" removed "$cgroup"
check "with its final figures" json '.cgroups[0].usage | .oom_kills == 1 and .cpu_usec > 0'
