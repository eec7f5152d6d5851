package sandboxgc.internal.select;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/** What a sweep needs to know of the schedule. */
public interface Deadlines {
  /**
   * How deadlines bear on one directory.
   *
   * @param own its own deadline
   * @param latest the latest deadline of it, of anything in it, or of a directory above it
   * @param marker the pin or pause of a scheduled directory in it
   */
  record Bearing(@Nullable Instant own, @Nullable Instant latest, @Nullable Verdict marker) {
    public static final Bearing NONE = new Bearing(null, null, null);
  }

  /** The deadlines that concern a root, as they were at one moment. */
  interface View {
    /** Returns the scheduled paths below the root. */
    List<BytePath> paths();

    Bearing on(OpenTree claim, Heartbeat heartbeat) throws SystemException;
  }

  View under(BytePath root);

  /** Reads afresh, and keeps an unschedule of this tree waiting until the claim is closed. */
  Bearing hold(OpenTree claim, Heartbeat heartbeat) throws SystemException;

  /** Returns the cgroups that must be reaped before this tree is removed. */
  List<BoundCgroup> companions(BytePath tree);
}
