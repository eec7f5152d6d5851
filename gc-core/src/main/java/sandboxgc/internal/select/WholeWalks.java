package sandboxgc.internal.select;

import java.time.Instant;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Progress;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;

/**
 * What a run that only looks has learnt by walking trees to their ends. With it, each tree is
 * walked once, however often its age and size are asked for. Thread-safe.
 */
public final class WholeWalks {
  private final Map<BytePath, FileTally> tallies = new ConcurrentHashMap<>();
  private final Map<BytePath, Instant> lastChanges = new ConcurrentHashMap<>();
  private final LongAdder entries = new LongAdder();
  private final Set<BytePath> withGrace = ConcurrentHashMap.newKeySet();

  /**
   * Returns the count of a tree's own files. The visitor sees them only if this has to walk; if it
   * ends the walk, there is no count.
   */
  FileTally measure(OpenTree tree, Predicate<FileStatus> visitor, Heartbeat heartbeat)
      throws SystemException {
    FileTally tally = tallies.get(tree.path());
    if (tally == null) {
      AtomicBoolean cut = new AtomicBoolean();
      tally =
          FileTally.of(
              tree,
              file -> {
                entries.increment();
                return visitor.test(file) || cut.getAndSet(true);
              },
              heartbeat);
      if (cut.get()) {
        throw new RefusedException("there was no time to measure it");
      }
      tallies.put(tree.path(), tally);
    }
    return tally;
  }

  @Nullable FileTally tally(BytePath tree) {
    return tallies.get(tree);
  }

  @Nullable Instant lastChange(BytePath tree) {
    return lastChanges.get(tree);
  }

  void aged(BytePath tree, Instant changed) {
    lastChanges.put(tree, changed);
  }

  /** Notes a tree that would be set aside, and so would free nothing yet. */
  void getsGrace(BytePath tree) {
    withGrace.add(tree);
  }

  boolean hasGrace(BytePath tree) {
    return withGrace.contains(tree);
  }

  /** Returns what tells a listener how far the walks of so many trees are. */
  Runnable reporter(Progress progress, int trees) {
    int earlier = tallies.size();
    return () -> progress.update(tallies.size() - earlier, trees, entries.sum());
  }
}
