package sandboxgc.internal.host;

import java.time.Instant;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Verdict;

/**
 * An open directory. Names are looked up relative to it and never followed, and every method but
 * {@link #enter} stops at a mount with {@link Errno#EXDEV}. For one thread at a time.
 */
public interface Directory extends AutoCloseable {
  /**
   * A name in a directory.
   *
   * @param status null if something is mounted on it
   */
  record Entry(BytePath name, @Nullable FileStatus status) {}

  /** Returns the path by which it was reached. */
  BytePath path();

  int mountId() throws SystemException;

  FileStatus status() throws SystemException;

  /** Returns the status of an entry, or null if there is none. */
  @Nullable FileStatus status(BytePath name) throws SystemException;

  /**
   * Like {@link #status(BytePath)}, and quicker on a local disk. A directory that is mounted on the
   * name may be asked, so the entry must just have been seen to be none.
   */
  @Nullable FileStatus fileStatus(BytePath name) throws SystemException;

  /**
   * Returns the next few hundred entries, and none after the last. Entries may be deleted
   * meanwhile.
   */
  List<Entry> nextEntries(Heartbeat heartbeat) throws SystemException;

  /**
   * Returns what tells an entry from any other that has had or will have its name, beneath whatever
   * is mounted on it.
   */
  Fingerprint fingerprint(BytePath name) throws SystemException;

  Directory child(BytePath name) throws SystemException;

  /** Searches a child. Returns null if the search meets a mount, or something that is gone. */
  default <R> @Nullable R searchChild(BytePath name, OpenTree.Search<R> search)
      throws SystemException {
    try (Directory child = child(name)) {
      return search.in(child);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV || failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }

  /** Opens the next directory on a way, or returns null to give the way up. */
  @FunctionalInterface
  interface Step {
    @Nullable Directory open(Directory parent, BytePath name) throws SystemException;
  }

  /** Searches the end of a way. Its length costs neither descriptors nor stack. */
  default <R> @Nullable R searchAt(List<BytePath> way, Step step, OpenTree.Search<R> search)
      throws SystemException {
    Directory opened = null;
    try {
      for (BytePath name : way) {
        Directory parent = opened;
        opened = step.open(parent == null ? this : parent, name);
        if (parent != null) {
          parent.close();
        }
        if (opened == null) {
          return null;
        }
      }
      return search.in(opened == null ? this : opened);
    } finally {
      if (opened != null) {
        opened.close();
      }
    }
  }

  /** Opens a child, or what is mounted on it. The open itself asks nothing of that mount. */
  Directory enter(BytePath name) throws SystemException;

  /**
   * Opens this directory in a private copy of its mount that has nothing mounted in it, and so
   * shows what lies beneath the mounts. Returns null without the privilege, or before Linux 5.2.
   */
  @Nullable Directory withoutMounts() throws SystemException;

  /**
   * Returns the names that the filter accepts, among those that are or may be directories if so
   * asked.
   */
  default List<BytePath> list(
      boolean onlyDirectories, Predicate<BytePath> filter, Heartbeat heartbeat)
      throws SystemException {
    return list(
        (name, mayBeDirectory) -> (mayBeDirectory || !onlyDirectories) && filter.test(name),
        heartbeat);
  }

  /**
   * Returns the names that the filter accepts. It is told whether each is or may be a directory.
   */
  List<BytePath> list(BiPredicate<BytePath, Boolean> filter, Heartbeat heartbeat)
      throws SystemException;

  /** Tests a name where it lies in a listing, so that none need be copied. Thread-safe. */
  @FunctionalInterface
  interface NameTest {
    boolean accepts(byte[] bytes, int from, int to, boolean mayBeDirectory);
  }

  /**
   * Returns false only if the filter accepts no name in so many levels, outside mounts. Its own
   * entries are the first level.
   */
  boolean mayHaveName(NameTest filter, int levels, Heartbeat heartbeat) throws SystemException;

  /** Lets its deletion begin with the names that {@link #mayHaveName} has read in a copy of it. */
  default void learnFrom(Directory sameFiles) {}

  /**
   * Shows the visitor everything below, skipping mounts, until it returns false. Spare workers
   * help, so it is called on several threads, but on one at a time, and never after this has
   * returned.
   *
   * @return the file for which it returned false, or null. The path of a very deep one has a gap.
   */
  default @Nullable BytePath walk(Predicate<FileStatus> visitor, Heartbeat heartbeat)
      throws SystemException {
    return walk(visitor, unread -> {}, heartbeat);
  }

  /** Also shows {@code denied} each directory that is passed over because it may not be read. */
  @Nullable BytePath walk(
      Predicate<FileStatus> visitor, Consumer<BytePath> denied, Heartbeat heartbeat)
      throws SystemException;

  /** Like {@link #walk}, with names, in order and on one thread. */
  void walkNames(NameVisitor visitor, Heartbeat heartbeat) throws SystemException;

  /** Returns when the btrfs subvolume or snapshot that holds it was made; elsewhere, null. */
  @Nullable Instant subvolumeCreated() throws SystemException;

  /** Measures the filesystem. */
  DiskUsage usage() throws SystemException;

  /**
   * Measures the filesystem once it has accounted for what was just deleted, which some do in the
   * background.
   */
  DiskUsage settledUsage(Heartbeat heartbeat) throws SystemException;

  /** Takes flock(2) until {@link #close}. Returns false if somebody else holds it. */
  boolean tryLock() throws SystemException;

  /** Gives up that lock, if it was taken. */
  void unlock();

  /**
   * Returns whether an entry is a regular file with a lock on it, by flock(2) or fcntl(2).
   *
   * @param onServer whether other nodes may hold the lock
   */
  boolean hasLockedFile(BytePath name, boolean onServer) throws SystemException;

  /** Returns why access(2) says that entries cannot be made or removed here, or null. */
  @Nullable Errno writeError() throws SystemException;

  /** Starts a thread that works as this directory's owner, who must not be root. */
  Owner owner() throws SystemException;

  /** Gives the owner every permission on this directory. */
  void grantOwnerAccess() throws SystemException;

  /** Sets the permission bits of this directory. Other bits of the mode are ignored. */
  void setMode(int mode) throws SystemException;

  /** Returns whether this directory is immutable or append-only. */
  boolean isImmutable() throws SystemException;

  /** Clears those flags of this directory, if it may. */
  void clearImmutable() throws SystemException;

  /** Renames an entry to a name that must be free. */
  void rename(BytePath from, BytePath to) throws SystemException;

  /** Moves an entry into another directory, where its name must be free. */
  void move(BytePath name, Directory to) throws SystemException;

  /** Makes a directory that only its owner can enter. */
  void makePrivateDirectory(BytePath name) throws SystemException;

  void removeEmptyDirectory(BytePath name) throws SystemException;

  /** Sets this directory's times to now. */
  void touch() throws SystemException;

  /** Sets an entry's times to now. */
  void touch(BytePath name) throws SystemException;

  /**
   * Returns a link in /proc by which a child process finds this very directory while it is open.
   */
  BytePath link() throws SystemException;

  /** Unlinks an entry that is not a directory. Returns what stopped it, or null. */
  @Nullable Verdict unlink(BytePath name, Deletion deletion, Heartbeat heartbeat)
      throws SystemException;

  /**
   * Deletes all that is in {@code top}, and then its entry {@code name} in this directory. Goes on
   * after an error, unless that is a mount. Returns the first obstacle, or null once the tree is
   * gone.
   */
  @Nullable Verdict remove(BytePath name, Directory top, Deletion deletion, Heartbeat heartbeat)
      throws SystemException;

  @Override
  void close();
}
