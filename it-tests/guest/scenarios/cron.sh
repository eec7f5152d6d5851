# shellcheck shell=bash
# The example cron file sweeps, and gives cron nothing to mail.
sandbox root/old
configure root
sed 's|^\*/10 |* |' /usr/share/doc/sandbox-gc/examples/cron/sandbox-gc >/etc/cron.d/sandbox-gc
defer rm /etc/cron.d/sandbox-gc
# Saves most of the wait for the next minute.
date --set="@$((EPOCHSECONDS / 60 * 60 + 56 > EPOCHSECONDS ? EPOCHSECONDS / 60 * 60 + 56 : EPOCHSECONDS))"
since=@$EPOCHSECONDS
systemctl restart cron.service
cron_logged() { journalctl --quiet --identifier CRON --since "$since" --grep "$1"; }
check "the sandbox goes" eventually gone root/old
check "the job ends" eventually cron_logged 'session closed'
check "it printed nothing" not cron_logged 'No MTA installed'
