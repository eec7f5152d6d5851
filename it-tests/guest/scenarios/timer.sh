# shellcheck shell=bash
# The timer runs a sweep, whose unmounts reach the host.
uses_units
sandbox root/old
bind_volume volume root/old/data
configure root
drop_in sandbox-gc-sweep.timer '[Timer]' OnActiveSec=1 RandomizedDelaySec=0 AccuracySec=1ms
systemctl start sandbox-gc-sweep.timer
check "the sandbox goes" eventually gone root/old
check "its volume is whole" whole volume
check "the sweep ends well" eventually unit_has sandbox-gc-sweep.service ActiveState inactive
