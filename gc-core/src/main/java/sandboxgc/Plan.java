package sandboxgc;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a plan would remove, as plain values that can be stored and applied by another process.
 *
 * @param machine where it was made; it is applied nowhere else
 * @param trees all that may go. One that is taken out of the list stays.
 */
public record Plan(String machine, List<Tree> trees) {
  /** Copies the list. */
  public Plan {
    trees = List.copyOf(trees);
  }

  /**
   * One tree to remove.
   *
   * @param path absolute, and with its links resolved
   * @param identity changes if the tree is replaced or written to
   * @param detail why it is to be removed, for people
   * @param action the most that may be done to it; null in a plan that 0.2.0 saved
   */
  public record Tree(BytePath path, String identity, String detail, @Nullable Action action) {}
}
