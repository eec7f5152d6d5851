# shellcheck shell=bash
# doctor and a sweep's plan say that other nodes cannot be seen, for a root on NFS alone.
nfs_export export no_root_squash
nfs_mount_both export nfs
sandbox nfs{3,4}/old local/old

configure nfs3
gc doctor
check "v3: doctor says so" said 'other nodes'
gc sweep --dry-run nfs4 --older-than 0s
check "v4: a plan says so" said 'other nodes'
check "and is no failure" exited 0
gc sweep --dry-run local --older-than 0s
check "the plan of a local root is made" said 'old'
check "and does not say so" not said 'other nodes'
gc sweep --quiet
check "a quiet sweep stays quiet, for cron" not said '[^ ]'
check "and works" gone nfs3/old
