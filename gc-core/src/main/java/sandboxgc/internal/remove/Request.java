package sandboxgc.internal.remove;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.keep.KeepRules;

/**
 * One batch of trees to remove.
 *
 * @param paths resolved
 */
public record Request(
    List<BytePath> paths,
    Options options,
    KeepRules keepRules,
    Selector selector,
    Quota quota,
    Mode mode) {
  /** How the paths relate. */
  public enum Mode {
    /** Paths that somebody named. Trash that earlier runs left of them goes too. */
    NAMED,
    /** Paths that a sweep found, which finds the trash as well. */
    FOUND,
    /**
     * Like {@link #FOUND}, one at a time and in order, where the first to go decide about the rest.
     */
    FOUND_IN_TURN,
    /** Like {@link #FOUND}, in a dry run that only answers a question, and so logs nothing. */
    TRIAL,
    /** Paths that somebody named, of which only the mounts go. */
    UNMOUNT
  }

  boolean onlyUnmounts() {
    return mode == Mode.UNMOUNT;
  }
}
