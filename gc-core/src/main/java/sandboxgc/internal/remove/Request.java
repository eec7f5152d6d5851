package sandboxgc.internal.remove;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Options;

/**
 * What the engine is to do.
 *
 * @param paths resolved, and cleared by {@link Engine#protection}
 */
public record Request(List<BytePath> paths, Options options, Gate gate, Mode mode) {
  /** How the paths relate. */
  public enum Mode {
    /** Paths that somebody named. Trash that earlier runs left of them goes too. */
    NAMED,
    /** Paths that a sweep found, which finds the trash as well. */
    FOUND,
    /** Like {@link #FOUND}, one at a time and in order, for a gate that measures as it goes. */
    FOUND_IN_TURN
  }
}
