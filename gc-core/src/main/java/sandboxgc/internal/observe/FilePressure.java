package sandboxgc.internal.observe;

import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.decide.Shortage;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.Workers;

/** Takes the oldest files of all the roots on one disk while it is too full, and that helps. */
final class FilePressure {
  private static final long PAUSE_NANOS = 500_000_000;
  private static final int MOST_PAUSES = 7;

  /** One step proves little: its only file may have had a reflink. */
  private static final int MOST_STEPS_IN_VAIN = 3;

  private final Node node;
  private final List<FileSurvey> roots;
  private final ManagedRoot place;
  private final Workers workers;
  private final Disk found;
  private DiskUsage usage;
  private @Nullable String stopped;

  FilePressure(Node node, List<FileSurvey> roots, Disk found) {
    this.node = node;
    this.roots = roots;
    this.found = found;
    place = roots.get(0).scan().root();
    workers = node.watchdog().workers(place.options());
    usage = found.usage();
    stopped = found.stopped();
  }

  /** Returns the disk afterwards. */
  Disk relieve() {
    makeUp(Shortage.BLOCKS);
    makeUp(Shortage.INODES);
    return new Disk(usage, found.isUnderPressure(), stopped);
  }

  /** Each root gives files until its own low mark is met. */
  private void makeUp(Shortage shortage) {
    List<FileSurvey> giving =
        roots.stream().sorted(Comparator.comparingLong(root -> missing(root, shortage))).toList();
    for (; !giving.isEmpty() && stopped == null; giving = giving.subList(1, giving.size())) {
      if (missing(giving.get(0), shortage) > 0 && !isHopeless(giving, shortage)) {
        if (shortage == Shortage.INODES) {
          freeInodes(giving);
        } else {
          freeBlocks(giving);
        }
      }
      if (missing(giving.get(0), shortage) > 0) {
        return;
      }
    }
  }

  private long missing(FileSurvey root, Shortage shortage) {
    return root.scan().swept().missing(shortage, usage);
  }

  /** Returns whether deleting all the files that nothing keeps would hardly relieve the disk. */
  private boolean isHopeless(List<FileSurvey> giving, Shortage shortage) {
    long missing = missing(giving.get(0), shortage);
    long[] relief = {0};
    return giving.stream()
        .allMatch(
            root ->
                root.offerDeletable(
                    shortage, amount -> Shortage.isHopeless(missing, relief[0] += amount)));
  }

  private void freeInodes(List<FileSurvey> giving) {
    while (missing(giving.get(0), Shortage.INODES) > 0) {
      OldestFiles oldest = OldestFiles.find(giving, Shortage.INODES);
      if (oldest == null) {
        return;
      }
      measure(oldest.take(missing(giving.get(0), Shortage.INODES)));
    }
  }

  /** Goes in small steps until one has freed what it should. */
  private void freeBlocks(List<FileSurvey> giving) {
    FileSurvey first = giving.get(0);
    long telling = PressureBackoff.bytesToTell(usage);
    boolean helps = place.options().dryRun();
    boolean hasHelped = false;
    int stepsInVain = 0;
    long bytesInVain = 0;
    Trial trial = new Trial(first, usage);
    while (missing(first, Shortage.BLOCKS) > 0) {
      OldestFiles oldest = OldestFiles.find(giving, Shortage.BLOCKS);
      if (oldest == null) {
        return;
      }
      long missing = missing(first, Shortage.BLOCKS);
      trial.written += Math.max(0, measured(usage).usedBytes() - usage.usedBytes());
      FileLoad taken = oldest.take(helps ? missing : Math.min(missing, trial.nextStep(telling)));
      trial.expected += taken.blocks();
      trial.steps++;
      measure(taken);
      if (trial.expected < telling || place.options().dryRun()) {
        continue;
      }
      long least = trial.expected / PressureBackoff.LEAST_PART_FREED;
      long freed = freedSince(trial.before.usedBytes() + trial.written, least);
      helps = freed >= least;
      hasHelped |= helps;
      boolean isInVain = Math.abs(freed) < least;
      // All that was missing is deleted, and the disk is as full, if only because jobs write.
      boolean isSpent = freed - trial.written < least && trial.owed() == 0;
      if (isInterrupted() || (isSpent && hasHelped)) {
        return;
      }
      stepsInVain += isInVain ? trial.steps : 0;
      if (isInVain ? stepsInVain >= MOST_STEPS_IN_VAIN : isSpent) {
        backOff(first, bytesInVain + trial.expected);
        return;
      }
      if (helps || isInVain) {
        bytesInVain += isInVain ? trial.expected : 0;
        trial = new Trial(first, usage);
      }
    }
  }

  /** The deletions since it was last known whether they free space. */
  private static final class Trial {
    final FileSurvey root;
    final DiskUsage before;
    long expected;
    int steps;

    /** What others have written during the walks. */
    long written;

    Trial(FileSurvey root, DiskUsage before) {
      this.root = root;
      this.before = before;
    }

    /** Returns what would still be missing if all had come free. */
    long owed() {
      return root.scan().swept().missing(Shortage.BLOCKS, before.less(expected, 0));
    }

    /** What may yet come free is not deleted a second time. */
    long nextStep(long least) {
      return Math.min(Math.max(least, expected), owed() > 0 ? owed() : Long.MAX_VALUE);
    }
  }

  /** Waits a while for the usage to change by so many bytes, since a server can free them late. */
  private long freedSince(long usedBefore, long least) {
    for (int pauses = 0; ; pauses++) {
      long freed = usedBefore - usage.usedBytes();
      if (Math.abs(freed) >= least || pauses == MOST_PAUSES || isInterrupted()) {
        return freed;
      }
      workers.call(
          heartbeat -> {
            heartbeat.sleep(PAUSE_NANOS);
            return true;
          });
      usage = measured(usage);
    }
  }

  private static boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  private void measure(FileLoad taken) {
    usage = measured(taken.offDisk(usage));
  }

  private DiskUsage measured(DiskUsage estimate) {
    return roots.get(0).measured(estimate);
  }

  private void backOff(FileSurvey root, long expected) {
    String why =
        "stopped, since deleting " + Sizes.format(expected) + " of files freed next to nothing";
    workers.call(
        heartbeat -> {
          node.stops().add(root.scan().swept().disk(), usage, expected, why, heartbeat);
          return true;
        });
    stopped = why;
  }
}
