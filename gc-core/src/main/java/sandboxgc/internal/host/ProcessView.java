package sandboxgc.internal.host;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

/** Which processes of the machine the collector can see, and what it may therefore remove. */
public enum ProcessView {
  /** Every process. */
  WHOLE(null),
  /** Those of one user. That is enough for the trees that this user names, but not for a sweep. */
  ONE_USER("as another user than the machine's root"),
  /** Those of a container, or only some of root's. That is enough for no removal. */
  PARTIAL(
      "from inside a pid namespace or a chroot, without CAP_SYS_PTRACE, or confined by a security module");

  private final @Nullable String circumstance;

  ProcessView(@Nullable String circumstance) {
    this.circumstance = circumstance;
  }

  /**
   * Returns the view of the machine's root, from which a security module may hide the processes. An
   * init may hide itself alone, but the kernel's first thread does not.
   */
  public static ProcessView ofRoot(HostFiles files) {
    return isHidden(1, files) && isHidden(2, files) ? PARTIAL : WHOLE;
  }

  private static boolean isHidden(int pid, HostFiles files) {
    try {
      files.readLink(BytePath.of("/proc/" + pid + "/ns/mnt"));
      return false;
    } catch (SystemException failure) {
      return failure.errno().isDenied();
    }
  }

  /** Throws {@link RefusedException} unless a policy may choose trees to remove. */
  public void requireForSweep(boolean accepted) {
    if (!accepted && this != WHOLE) {
      throw refusal("sweep");
    }
  }

  /** Throws {@link RefusedException} unless trees that were named or scheduled may be removed. */
  public void requireForNamedTrees(boolean accepted) {
    if (!accepted && this == PARTIAL) {
      throw refusal("remove anything");
    }
  }

  private RefusedException refusal(String action) {
    return new RefusedException(
        "refusing to "
            + action
            + " "
            + circumstance
            + ", where live jobs may be out of sight; run as root on the host, or in a pod with hostPID: true and privileged: true."
            + " If every job is in sight, give --partial-view, or partialView(true) in the library");
  }
}
