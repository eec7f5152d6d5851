package sandboxgc.linux.internal.sys;

/**
 * Copies of mounts that are attached nowhere. A copy shows the same files, but none of the mounts
 * on them, and whoever waits in it does not keep the original busy.
 */
public final class PrivateCopy {
  private static final int OPEN_TREE_CLONE = 1;

  private PrivateCopy() {}

  /**
   * Returns an {@code O_PATH} descriptor of the same file in a copy of its mount, or the error
   * number negated. It asks nothing of the filesystem, and takes Linux 5.2 and CAP_SYS_ADMIN.
   */
  public static long of(Descriptor file) {
    return Call.OPEN_TREE.invoke(
        file.number(),
        CallBuffers.get().path(""),
        OPEN_TREE_CLONE | Flags.AT_EMPTY_PATH | Flags.O_CLOEXEC);
  }
}
