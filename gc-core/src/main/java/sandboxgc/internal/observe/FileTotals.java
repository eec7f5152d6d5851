package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Words;

/** One row of a report: what has become of the files of a match. Thread-safe. */
final class FileTotals {
  /** The entries that stay for one reason, and the verdict on the first of them. */
  private record Kept(Verdict first, long count) {
    @Override
    public String toString() {
      return count == 0
          ? first.detail()
          : count + " kept as " + first.reason() + ": " + first.detail();
    }
  }

  private final BytePath path;
  private final Map<Reason, Kept> kept = new EnumMap<>(Reason.class);
  private long files;
  private long directories;
  private long bytes;
  private boolean isGone;
  private boolean hasExcluded;
  private boolean hasMoved;
  private boolean holdsNoAgent;
  private @Nullable Motive motive;

  private @Nullable Verdict failure;

  FileTotals(BytePath path) {
    this.path = path;
  }

  BytePath path() {
    return path;
  }

  synchronized void addTaken(FileWalk.Item item, long freedBytes, Motive why) {
    files += item.status().isDirectory() ? 0 : 1;
    directories += item.status().isDirectory() ? 1 : 0;
    bytes += freedBytes;
    isGone |= item.path().equals(path);
    motive = why;
  }

  /** Counts an entry that stays although it was chosen for deletion. */
  void addKept(Verdict why) {
    add(why, 1);
  }

  /** Notes why a part was not listed, so that the number of its entries is unknown. */
  void addSkipped(Verdict why) {
    add(why, 0);
  }

  private synchronized void add(Verdict why, long count) {
    if (why.outcome() == Outcome.FAILED) {
      failure = failure != null ? failure : why;
    } else {
      kept.merge(
          requireNonNull(why.reason()),
          new Kept(why, count),
          (one, other) -> new Kept(one.first(), one.count() + other.count()));
    }
  }

  synchronized void noteExcluded() {
    hasExcluded = true;
  }

  /** Notes that an old file stays because a directory above it has just arrived. */
  synchronized void noteMoved() {
    hasMoved = true;
  }

  /** Returns whether this match has been searched, and contains no agent's directory. */
  synchronized boolean holdsNoAgent(BytePath match) {
    return holdsNoAgent && match.equals(path);
  }

  synchronized void noteNoAgent(BytePath match) {
    holdsNoAgent |= match.equals(path);
  }

  private Verdict verdict(boolean dryRun) {
    String taken =
        Words.count(files, "file", "files")
            + (directories == 0
                ? ""
                : " and " + Words.count(directories, "directory", "directories"))
            + " in it";
    if (failure != null) {
      return failure.and(motive == null ? "" : (dryRun ? "would delete " : "deleted ") + taken);
    }
    if (motive == null && kept.isEmpty()) {
      return Verdict.kept(
          Reason.YOUNG,
          "no file has expired"
              + (hasExcluded ? ", apart from any that are excluded" : "")
              + (hasMoved
                  ? "; a directory with older files was moved here or had its mode or owner set,"
                      + " which trust-mtime would ignore"
                  : ""));
    }
    Verdict verdict =
        motive == null
            ? null
            : Verdict.of(
                dryRun ? Outcome.WOULD_REMOVE : Outcome.REMOVED, isGone ? "" : "only " + taken);
    for (Kept some : kept.values()) {
      verdict = verdict == null ? some.first() : verdict.and(some.toString());
    }
    return requireNonNull(verdict);
  }

  synchronized Result toRow(boolean dryRun) {
    Verdict verdict = verdict(dryRun);
    return new Result(
        path,
        verdict.outcome(),
        verdict.reason(),
        verdict.detail(),
        verdict.pids(),
        List.of(),
        files + directories,
        bytes,
        null,
        motive == null ? null : Action.DELETE,
        motive);
  }
}
