package sandboxgc;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The result of reading a cgroup.
 *
 * @param state whether there was something to read
 * @param usage the figures; null unless the state is {@link State#OK}
 */
public record CgroupReading(State state, @Nullable CgroupUsage usage) {
  /** Whether a reading has figures. {@code toString} gives the word that reports use. */
  public enum State {
    /** It has. */
    OK,
    /** The process or the cgroup does not exist, or vanished during the reading. */
    GONE,
    /**
     * There is only a hierarchy's root, whose figures are the whole host's. A dying process looks
     * like this.
     */
    ROOT;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }
}
