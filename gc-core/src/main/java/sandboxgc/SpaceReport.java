package sandboxgc;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Who holds the disk. Sizes are of blocks in use, as du(1) counts them. What is mounted in a
 * sandbox counts for nothing, and a file with several hard links counts once, for the first sandbox
 * by path.
 */
public interface SpaceReport {
  /** Returns when the measurement began. */
  Instant at();

  /** Returns the sandboxes and any trash, largest first. */
  List<Sandbox> sandboxes();

  /**
   * Returns what else lies in the roots, largest first: loose files, and directories that hold no
   * sandbox. Where no sweep may run, that is every entry. The verdict's detail then says why.
   */
  List<Sandbox> loose();

  /** Returns the totals of the sandboxes, largest first. */
  List<Owner> owners();

  /** Returns what a sweep would free now. A file with a link that stays frees nothing. */
  long reclaimableBytes();

  /** Returns the filesystems that the roots are on. */
  List<Filesystem> filesystems();

  /** Returns what could not be measured, and why. */
  List<String> problems();

  /** Returns the report on some of the sandboxes. Its filesystems and problems stay as they are. */
  SpaceReport only(Predicate<Sandbox> wanted);

  /**
   * One sandbox.
   *
   * @param verdict its path, and what a sweep would do with it now
   * @param bytes its size, or null if it could not be measured
   * @param entries the number of its files and directories, or null likewise
   * @param uid the job's user, or null if that is unknown
   * @param owner that user's name, or the number if there is no name
   * @param due when it expires, by age or deadline; null if it never does, or is pinned or excluded
   * @param wouldBeSetAside whether a sweep would set it aside now, and so free nothing of it yet
   * @param setAsideFrom the path that it had, if it has been set aside; otherwise null
   */
  record Sandbox(
      Result verdict,
      @Nullable Long bytes,
      @Nullable Long entries,
      @Nullable Long uid,
      @Nullable String owner,
      @Nullable Instant due,
      boolean wouldBeSetAside,
      @Nullable BytePath setAsideFrom) {}

  /**
   * The totals of one user's sandboxes.
   *
   * @param uid the user's number
   * @param name the user's name, or the number if there is no name
   * @param sandboxes how many there are
   * @param bytes their size
   * @param entries the number of their files and directories
   */
  record Owner(long uid, String name, int sandboxes, long bytes, long entries) {}

  /**
   * What fills one filesystem.
   *
   * @param roots the roots that are on it
   * @param disk how full it is
   * @param sandboxBytes the size of the sandboxes that could be measured
   * @param reclaimableBytes how much of that a sweep would free now
   * @param setAsideBytes how much more is or would be set aside, and is freed after its grace
   * @param deletedFiles the files that are deleted but still open, largest first; null if unknown
   * @param loopImages the images of loop devices that no sweep would delete now, likewise
   */
  record Filesystem(
      List<BytePath> roots,
      RootReport.Disk disk,
      long sandboxBytes,
      long reclaimableBytes,
      long setAsideBytes,
      @Nullable List<HeldFile> deletedFiles,
      @Nullable List<HeldFile> loopImages) {
    /**
     * Returns the rest of what is in use, or null if that is unknown. Where blocks are shared, as
     * by reflinks, the files can add up to more than is in use.
     */
    public @Nullable Long otherBytes() {
      long rest =
          disk.usedBytes()
              - sandboxBytes
              - outsideSandboxes(deletedFiles)
              - outsideSandboxes(loopImages);
      return disk.blocks() == null || rest < 0 ? null : rest;
    }

    private static long outsideSandboxes(@Nullable List<HeldFile> files) {
      return Stream.ofNullable(files)
          .flatMap(List::stream)
          .filter(file -> !file.inSandbox())
          .mapToLong(file -> requireNonNullElse(file.bytes(), 0L))
          .sum();
    }
  }

  /**
   * A file whose blocks stay in use for as long as a process or a loop device has it open.
   *
   * @param path the path that it has or had
   * @param bytes its size, or null if that is unknown
   * @param pids the processes that have it open
   * @param holder who has it open, in words: "pid 42 (java)" or "/dev/loop3"
   * @param inSandbox whether its size is also part of a sandbox's
   */
  record HeldFile(
      BytePath path, @Nullable Long bytes, List<Integer> pids, String holder, boolean inSandbox) {}
}
