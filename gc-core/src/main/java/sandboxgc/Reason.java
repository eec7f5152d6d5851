package sandboxgc;

import java.util.Locale;

/**
 * Why a path stays. Where several reasons apply, the first in this order is given. Later releases
 * may add reasons. {@code toString} gives the word that reports use.
 */
public enum Reason {
  /** A {@code .gc-pause} file stops removals. */
  PAUSED,
  /** An exclude pattern matches. */
  EXCLUDED,
  /** A {@link Pin} or a {@code .gc-keep} file keeps it. */
  PINNED,
  /** It, or something in it, has a deadline that has not come. */
  SCHEDULED,
  /** The layout, the agent or a populated cgroup says that its job runs. */
  LIVE,
  /** It has not expired, and no budget or full disk needs its space. */
  YOUNG,
  /** It is one of the newest, which {@link Root#keepNewest} spares. */
  NEWEST,
  /** It is a pod with a file in a volume's directory, or with a CSI volume that is mounted. */
  VOLUME_DATA,
  /** The sweep has removed as many as it may. */
  LIMIT,
  /** Somebody holds {@code flock(2)} on its top directory. */
  LOCKED,
  /** A process uses a file or directory in it. */
  IN_USE,
  /** A mount outside it is built on its files. */
  EXPORTED,
  /** Unmounting would spread to a mount outside it, or lose files in or beneath a tmpfs. */
  PROPAGATES,
  /** A mount or a directory stayed busy. */
  BUSY,
  /** A mount turned up that the mount table had not shown. */
  MOUNT_APPEARED,
  /** A step made no progress within the timeout. */
  TIMEOUT,
  /** The collector lacks a privilege. */
  PERMISSION,
  /** A file is immutable or append-only. */
  IMMUTABLE,
  /** The filesystem is read-only. */
  READ_ONLY,
  /** A process in its cgroup outlived SIGKILL. */
  UNKILLABLE,
  /** Its root's {@link Root#beforeDelete} command failed or took too long. */
  BEFORE_DELETE,
  /** A system call failed in some other way. */
  IO,
  /** A deadline's tree cannot be seen from here, as when its filesystem is not mounted. */
  UNREACHABLE,
  /** The run was told to stop. */
  INTERRUPTED;

  private final String word = name().toLowerCase(Locale.ROOT).replace('_', '-');

  @Override
  public String toString() {
    return word;
  }
}
