package sandboxgc.internal.host;

import java.time.Instant;
import java.util.function.Function;
import java.util.function.Predicate;
import sandboxgc.internal.model.TreeTimes;

/**
 * The newest times among the files of one tree. A file with a hard link outside the sandbox is left
 * out: whoever writes it there does not use the sandbox.
 */
public final class TimeTally {
  private final Function<FileStatus, Instant> lastUse;
  private final boolean countsCtime;
  private final SharedFiles shared;
  private volatile TreeTimes newest;

  /**
   * Starts from the times that are known.
   *
   * @param lastUse gives the time by which a file is ordered
   */
  public TimeTally(
      TreeTimes known,
      Function<FileStatus, Instant> lastUse,
      boolean countsCtime,
      SharedFiles shared) {
    newest = known;
    this.lastUse = lastUse;
    this.countsCtime = countsCtime;
    this.shared = shared;
  }

  /**
   * Returns the times of a tree's top. {@code mv} sets nothing but its ctime. If the top is a file,
   * so does this run when it removes another link.
   */
  public static TreeTimes ofTop(
      FileStatus top, Instant lastUse, boolean countsCtime, SharedFiles shared) {
    shared.meet(top);
    return times(top, lastUse, countsCtime, countsCtime && !shared.lostItsOtherLinks(top));
  }

  public TreeTimes newest() {
    return newest;
  }

  public void add(TreeTimes times) {
    newest = newest.max(times);
  }

  /**
   * Returns a visitor that ends a walk once the times so far are enough.
   *
   * @param isLastLink see {@link SandboxLinks#startWalkOf}
   */
  public Predicate<FileStatus> visitor(
      Predicate<TreeTimes> isEnough, Predicate<FileStatus> isLastLink) {
    return file -> {
      shared.meet(file);
      TreeTimes times =
          times(file, lastUse.apply(file), countsCtime, countsCtime && ctimeShowsACopy(file));
      if (!times.exceeds(newest)
          || (file.hasOtherLinks() && !isLastLink.test(file))
          || shared.lostItsOtherLinks(file)) {
        return true;
      }
      add(times);
      return !isEnough.test(newest);
    };
  }

  /** {@code cp -a} over old files writes in place, and sets the mtimes back. */
  private boolean ctimeShowsACopy(FileStatus file) {
    if (!file.isDirectory()) {
      // The removal of another link sets the ctime too.
      return file.links() == 1;
    }
    // So does the chmod by which this run opens a directory up.
    Instant born = file.born();
    return (born == null || file.modified().isBefore(born)) && !shared.isDuringRun(file.changed());
  }

  private static TreeTimes times(
      FileStatus file, Instant used, boolean withBirth, boolean withCtime) {
    // For an mtime in the future, the ctime stands in.
    boolean isWrite =
        used.equals(file.modified())
            || (used.equals(file.changed()) && file.modified().isAfter(used));
    boolean isBirth = withBirth && used.equals(file.born());
    TreeTimes.Use use =
        isWrite ? TreeTimes.Use.CHANGED : isBirth ? TreeTimes.Use.CREATED : TreeTimes.Use.READ;
    return new TreeTimes(
        used,
        withCtime && file.changed().isAfter(used) ? file.changed() : used,
        use,
        file.isDirectory() ? Instant.MIN : used);
  }
}
