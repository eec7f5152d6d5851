# shellcheck shell=bash
# The daemon tells systemd when it is ready, and comes back from any exit.
uses_units
mkdir root
configure root
unit=sandbox-gc.service
drop_in $unit '[Service]' RestartSec=100ms
check "the unit is Type=notify" unit_has $unit Type notify
check "and Restart=always" unit_has $unit Restart always

systemctl start $unit
check "the daemon answers as soon as the start returns" daemon_is_healthy
eventually daemon_is_healthy

settled() { [[ ! -e /proc/$pid ]] && { unit_has $unit ActiveState inactive || daemon_is_healthy; }; }
for signal in KILL TERM; do
  pid=$(daemon_pid)
  kill -$signal "$pid"
  eventually settled
  check "it comes back after SIG$signal" daemon_is_healthy
done
