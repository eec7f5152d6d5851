# shellcheck shell=bash
# The daemon's unit sweeps, unmounts on the host, reloads and stops cleanly.
uses_units
sandbox first/{old,live} second/old
bind_volume volume first/old/data
hold 'cd first/live'
configure first
systemctl start sandbox-gc.service
pid=$(daemon_pid)
check "it removes a finished sandbox" eventually gone first/old
check "and spares its volume, a live sandbox and other directories" whole volume first/live second/old
check "it is healthy" eventually daemon_is_healthy

configure first second
systemctl reload sandbox-gc.service
check "a reload adds a root" eventually gone second/old

echo 'no-such-key = 1' >>"${config:?}"
run systemctl reload sandbox-gc.service
logged_bad_key() { journalctl _PID="$pid" --grep no-such-key; }
check "a bad configuration is logged" eventually logged_bad_key
sandbox second/next
check "and the old one stays in force" eventually gone second/next
check "it was one process throughout" test "$(daemon_pid)" = "$pid"

systemctl stop sandbox-gc.service
check "a stop is clean" unit_has sandbox-gc.service ActiveState inactive
