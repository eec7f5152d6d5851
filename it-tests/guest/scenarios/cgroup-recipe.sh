# shellcheck shell=bash
# The manual's recipe for a job gives every figure, where the root cgroup has not enabled io.
parent=/sys/fs/cgroup/jobs
defer rm -rf /var/lib/jobs /var/lib/sandbox-gc
defer find $parent -depth -type d -delete
echo -io >/sys/fs/cgroup/cgroup.subtree_control

# Of the section's shell blocks, one is the script. Any other prepares the node, and is run first.
awk '/^## / { here = /prologue/ }
  here && /^```/ { file = /^```sh/ ? "block" ++n : ""; next }
  file { print >file }' /usr/share/doc/sandbox-gc/cgroups.md
for block in block*; do
  if grep -q 'Usage: run-job' "$block"; then
    mv "$block" run-job
  else
    run sh -e "$block"
    check "the node can be prepared" exited 0
  fi
done
if [[ ! -d $parent ]]; then
  mkdir -p $parent /var/lib/jobs
  run bash -c "echo '+memory +pids +io' >$parent/cgroup.subtree_control"
fi

run sh -e run-job dd if=/dev/zero of=file bs=1M count=1 oflag=direct status=none
check "the job runs" exited 0
run cat /var/lib/jobs/job-*.json
check "its sandbox is removed" json '.sandboxes[0].outcome == "removed"'
check "its usage has memory, tasks and I/O" json \
  '.sandboxes[0].usage | .memory_peak_bytes > 0 and .tasks != null and .io_write_bytes >= 1048576'
