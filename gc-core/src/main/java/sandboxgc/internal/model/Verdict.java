package sandboxgc.internal.model;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.host.Obstacle;

/** An outcome with its reason, before it has a path and figures. */
public record Verdict(Outcome outcome, @Nullable Reason reason, String detail, List<Integer> pids) {
  public static Verdict of(Outcome outcome, String detail) {
    return new Verdict(outcome, null, detail, List.of());
  }

  public static Verdict kept(Reason reason, String detail) {
    return new Verdict(Outcome.KEPT, reason, detail, List.of());
  }

  public static Verdict kept(Obstacle why) {
    return new Verdict(Outcome.KEPT, why.reason(), why.detail(), why.pids());
  }

  public static Verdict failed(Obstacle why) {
    return new Verdict(Outcome.FAILED, why.reason(), why.detail(), why.pids());
  }

  /**
   * For a step that was stopped. An interruption counts as kept, unless the caller knows better.
   */
  public static Verdict stopped(Obstacle why) {
    return why.reason() == Reason.INTERRUPTED ? kept(why) : failed(why);
  }

  /** Returns the row of a path of which nothing was unmounted or deleted. */
  public Result on(BytePath path) {
    return new Result(path, outcome, reason, detail, pids, List.of(), null, null, null);
  }

  /** Like {@link #on(BytePath)}, with zero for the bytes if the run counts them. */
  public Result on(BytePath path, Options options) {
    Long none = options.countBytes() ? 0L : null;
    return new Result(path, outcome, reason, detail, pids, List.of(), none, none, null);
  }
}
