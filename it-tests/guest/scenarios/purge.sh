# shellcheck shell=bash
# A purge stops the units and takes the ledger, and spares the operator's files.
uses_units
mkdir root
sandbox jobs/later
configure root
sandbox-gc schedule --quiet jobs/later --in 1d
systemctl --quiet enable --now sandbox-gc.service sandbox-gc-sweep.timer
eventually daemon_is_healthy
pid=$(daemon_pid)

rm /share/installed
run dpkg --purge sandbox-gc
check "the purge succeeds" exited 0
check "the daemon has ended" test ! -e "/proc/$pid"
check "the timer has stopped" unit_has sandbox-gc-sweep.timer ActiveState inactive
check "the unit has not failed" unit_has sandbox-gc.service ActiveState inactive
check "the program and the ledger are gone" gone /usr/{bin,lib}/sandbox-gc /var/lib/sandbox-gc
check "no unit is enabled" not compgen -G '/etc/systemd/system/*.wants/sandbox-gc*'
check "the configuration stays" test -s "${config:?}"
check "the scheduled tree stays" whole jobs/later
