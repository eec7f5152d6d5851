# shellcheck shell=bash
# A reload or a stop just after the daemon's start does no harm.
uses_units
mkdir root
configure root
unit=sandbox-gc.service

systemctl start $unit
pid=$(daemon_pid)
run systemctl reload $unit
sandbox root/old
swept_or_dead() { gone root/old || [[ ! -e /proc/$pid ]]; }
eventually swept_or_dead
check "after an early reload, the daemon sweeps" gone root/old
check "and is the same process" test "$(daemon_pid)" = "$pid"
systemctl stop $unit

# The JVM takes SIGTERM long before the daemon can, and then exits with 143.
systemctl start --no-block $unit
jvm_takes_sigterm() {
  local pid
  pid=$(daemon_pid)
  [[ $(<"/proc/$pid/comm") == java ]] && ((0x$(sed -n 's/^SigCgt:\s*//p' "/proc/$pid/status") & 1 << 14))
}
eventually jvm_takes_sigterm
systemctl stop $unit
run systemctl show --property=ActiveState,Result,ExecMainStatus $unit
check "an early stop does not leave the unit failed" said ActiveState=inactive
