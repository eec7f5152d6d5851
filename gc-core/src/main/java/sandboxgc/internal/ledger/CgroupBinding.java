package sandboxgc.internal.ledger;

import sandboxgc.BytePath;

/**
 * One particular cgroup, and whether its processes may be killed.
 *
 * @param identity the boot and the inode; empty if the cgroup did not exist
 */
public record CgroupBinding(BytePath path, String identity, boolean kill) {
  public CgroupBinding withoutKill() {
    return new CgroupBinding(path, identity, false);
  }
}
