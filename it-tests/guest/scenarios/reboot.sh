# shellcheck shell=bash
# An enabled daemon comes back after a reboot, and deadlines still know their trees.
uses_units
if ! "${rebooted:?}"; then
  sandbox jobs/{due,later}
  sandbox-gc schedule --quiet jobs/due --in=-1h
  sandbox-gc schedule --quiet jobs/later --in 1d
  systemctl --quiet enable sandbox-gc.service
  cat /proc/sys/kernel/random/boot_id >boot_id
  reboot_and_go_on
fi
defer systemctl disable sandbox-gc.service
check "this is another boot" test "$(<boot_id)" != "$(</proc/sys/kernel/random/boot_id)"
check "the daemon removes what is due" eventually gone jobs/due
check "and leaves the rest" whole jobs/later
gc prune --json --within 2d
check "whose deadline still works" removed jobs/later
