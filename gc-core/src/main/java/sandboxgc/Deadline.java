package sandboxgc;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A path that waits for its removal: all that a {@link Pending} has, and its cgroup. */
public interface Deadline {
  /** Returns the path: absolute, with its parents resolved. */
  BytePath path();

  /** Returns when it is due. */
  Instant due();

  /** Returns how often it was due and stayed. */
  int attempts();

  /** Returns why it stayed the last time; null before the first attempt. */
  @Nullable Reason reason();

  /** Returns a sentence about that; empty before the first attempt. */
  String detail();

  /** Returns the cgroup that is reaped first, or null. */
  @Nullable BytePath cgroup();

  /** Returns whether what is in that cgroup is killed. */
  boolean kill();
}
