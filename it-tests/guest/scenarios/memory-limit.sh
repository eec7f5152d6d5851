# shellcheck shell=bash
# The collector removes a large tree in a unit with 96 MiB and no swap.
sandbox root/large
python3 -IS -c 'import os
for directory in range(100):
    os.mkdir(f"root/large/{directory}")
    for file in range(100):
        os.link("root/large/canary", f"root/large/{directory}/{file}")'
run systemd-run --quiet --wait --pipe --collect --same-dir -p MemoryMax=96M -p MemorySwapMax=0 \
  sandbox-gc rm --json root/large
check "the run succeeds" exited 0
check "the tree is gone" removed root/large
