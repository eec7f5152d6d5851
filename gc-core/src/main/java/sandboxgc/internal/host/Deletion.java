package sandboxgc.internal.host;

/** The settings and the running count of one tree's deletion. Several workers use it at once. */
public interface Deletion {
  boolean clearsImmutable();

  boolean countsBytes();

  /** Beats, and waits until the rate limit allows one more entry. */
  void pace(Heartbeat heartbeat);

  /** Counts one entry as gone. */
  void removed(long bytes);
}
