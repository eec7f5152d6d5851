package sandboxgc;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What one run did.
 *
 * @param dryRun whether it only planned
 * @param results one for each distinct path, in the order given
 */
public record Report(boolean dryRun, List<Result> results) {
  /** Copies the list. */
  public Report {
    results = List.copyOf(results);
  }

  /** Returns how many paths had this outcome. */
  public int count(Outcome outcome) {
    int count = 0;
    for (Result result : results) {
      count += result.outcome() == outcome ? 1 : 0;
    }
    return count;
  }

  /** Returns the mounts of all the paths. */
  public List<Unmount> unmounts() {
    List<Unmount> all = new ArrayList<>();
    for (Result result : results) {
      all.addAll(result.unmounts());
    }
    return all;
  }

  /**
   * Returns the files and directories that the rows have counted, or null if a dry run counted
   * none.
   */
  public @Nullable Long entries() {
    Long sum = sum(Result::entries);
    return sum == null && !dryRun ? Long.valueOf(0) : sum;
  }

  /** Returns the disk space freed, or null if it was not counted. */
  public @Nullable Long bytes() {
    return sum(Result::bytes);
  }

  private @Nullable Long sum(Function<Result, @Nullable Long> figure) {
    Long sum = null;
    for (Result result : results) {
      Long part = figure.apply(result);
      if (part != null) {
        sum = sum == null ? part : sum + part;
      }
    }
    return sum;
  }
}
