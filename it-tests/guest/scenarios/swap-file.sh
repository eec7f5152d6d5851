# shellcheck shell=bash
# A sandbox with an active swap file is not called removed, and goes once the swap is off.
sandbox root/{swapping,old}
fallocate --length 16M root/swapping/swap
chmod 600 root/swapping/swap
mkswap --quiet root/swapping/swap
swapon root/swapping/swap
defer swapoff --all

gc rm --json root/{swapping,old}
check "the run fails" exited 1
check "the sandbox is reported as staying" reported root/swapping 'kept|failed'
check "the report names the swap file" json '.sandboxes[0].detail | test("/swap\\b")'
check "the swap is still on" test -f "$(swapon --noheadings --show=NAME)"
check "the other sandbox goes" reported root/old removed

swapoff --all
gc rm --json root/swapping
check "without the swap, it goes" removed root/swapping
