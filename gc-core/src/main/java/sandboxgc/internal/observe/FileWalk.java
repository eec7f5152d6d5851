package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.layout.AgentDirectories;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Glob;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;

/**
 * Lists what is in the matches of a root, a batch at a time, and a directory after all that is in
 * it. It enters no mount, follows no link, and leaves out what is excluded, due or another table's.
 */
final class FileWalk implements AutoCloseable {
  /** Each level takes two descriptors and a page of entries. */
  private static final int DEEPEST = 256;

  /**
   * A file, or a directory all of whose entries were wanted.
   *
   * @param arrived when a directory above it was last moved
   */
  record Item(
      BytePath match,
      BytePath parent,
      BytePath name,
      BytePath path,
      FileStatus status,
      Instant arrived,
      FileTotals row) {
    FileLoad load() {
      return status.isDirectory()
          ? FileLoad.EMPTY_DIRECTORY
          : FileLoad.ofName(status.allocated(), status.links());
    }
  }

  /** An open directory. Above the matches it has no item. */
  private static final class Level {
    final Directory directory;
    final Runnable close;
    final @Nullable Item item;
    final Instant arrived;

    /**
     * Above the matches, its position in the root. In a match, its positions in the roots whose
     * excludes or patterns may still keep something further down.
     */
    final List<RootPosition> positions;

    Iterator<Directory.Entry> page = Collections.emptyIterator();
    boolean keepsSomething;
    boolean wasSearchedForAgent;

    Level(
        Directory directory,
        Runnable close,
        @Nullable Item item,
        Instant arrived,
        List<RootPosition> positions) {
      this.arrived = arrived;
      this.directory = directory;
      this.close = close;
      this.item = item;
      this.positions = positions;
    }
  }

  private final ManagedRoot root;
  private final KeepSources sources;
  private final @Nullable MovedDirectories moves;
  private final Set<BytePath> due;
  private final @Nullable BytePath shown;
  private final BiFunction<BytePath, Boolean, FileTotals> rows;
  private final Predicate<Item> isWanted;
  private final Deque<Level> levels = new ArrayDeque<>();
  private final ReentrantLock inUse = new ReentrantLock();
  private List<Item> batch = new ArrayList<>();
  private boolean hasBegun;

  /**
   * {@code rows} gives the row of a match, and is told whether that is a directory. What is {@code
   * shown} gets a row too.
   */
  FileWalk(
      ManagedRoot root,
      KeepSources sources,
      @Nullable MovedDirectories moves,
      Set<BytePath> due,
      @Nullable BytePath shown,
      BiFunction<BytePath, Boolean, FileTotals> rows,
      Predicate<Item> isWanted) {
    this.root = root;
    this.sources = sources;
    this.moves = moves;
    this.due = due;
    this.shown = shown;
    this.rows = rows;
    this.isWanted = isWanted;
  }

  /** Returns so many wanted items, or fewer at the end. */
  List<Item> next(int most, Heartbeat heartbeat) throws SystemException {
    inUse.lock();
    try {
      heartbeat.inside("list", root.path());
      if (!hasBegun) {
        hasBegun = true;
        Instant arrived = moves == null ? Instant.MIN : moves.arrivalOfRoot();
        Directory top = sources.host().files().open(root.path());
        levels.push(new Level(top, top::close, null, arrived, List.of(RootPosition.of(root))));
      }
      batch = new ArrayList<>();
      while (!levels.isEmpty() && batch.size() < most) {
        advance(levels.element(), heartbeat);
      }
      return batch;
    } catch (SystemException | RuntimeException failure) {
      close();
      throw failure;
    } finally {
      inUse.unlock();
    }
  }

  private void advance(Level level, Heartbeat heartbeat) throws SystemException {
    if (level.page.hasNext()) {
      Directory.Entry entry = level.page.next();
      level.keepsSomething |= !visit(level, entry, heartbeat);
      return;
    }
    try {
      List<Directory.Entry> page = level.directory.nextEntries(heartbeat);
      if (isAnAgents(level, page, heartbeat)) {
        level.keepsSomething = true;
      } else {
        level.page = page.iterator();
      }
    } catch (SystemException failure) {
      if (levels.size() == 1) {
        throw failure;
      }
      level.keepsSomething = true;
      note(level.item, level.directory.path(), failure);
    }
    if (!level.page.hasNext()) {
      levels.pop().close.run();
      Item item = level.item;
      if (item != null
          && (level.keepsSomething || item.path().equals(item.match()) || !offer(item))) {
        levels.element().keepsSomething = true;
      }
    }
  }

  /** An agent's directory has few entries, so the first page shows it, however deep it lies. */
  private boolean isAnAgents(Level level, List<Directory.Entry> page, Heartbeat heartbeat)
      throws SystemException {
    Item item = level.item;
    if (item == null
        || level.wasSearchedForAgent
        || page.stream().noneMatch(FileWalk::mayShowAnAgent)) {
      return false;
    }
    level.wasSearchedForAgent = true;
    String agent =
        new AgentDirectories(sources.host(), sources.table(), heartbeat).heldBy(level.directory, 0);
    if (agent != null) {
      item.row().addSkipped(Verdict.kept(Reason.EXCLUDED, agent));
    }
    return agent != null;
  }

  private static boolean mayShowAnAgent(Directory.Entry entry) {
    FileStatus status = entry.status();
    return AgentDirectories.isTelling(entry.name())
        || ((status == null || status.isDirectory())
            && AgentDirectories.mayBeAnEntry(entry.name()));
  }

  /** Returns false if the entry is known to stay. */
  private boolean visit(Level level, Directory.Entry entry, Heartbeat heartbeat) {
    BytePath name = entry.name();
    if (level.item == null ? isReserved(name) || Trash.isTrash(name) : isOursInMatch(entry)) {
      return false;
    }
    BytePath path = level.directory.path().resolve(name);
    FileStatus status = entry.status();
    List<RootPosition> positions =
        level.positions.isEmpty()
            ? level.positions
            : level.positions.stream().map(at -> at.down(name)).toList();
    Item item = null;
    try {
      if (isDue(path, heartbeat)) {
        return false;
      }
      if (level.item != null) {
        if (status == null || isForAnEarlierTable(level.directory, positions, status)) {
          return false;
        }
        if (excluded(positions) != null) {
          level.item.row().noteExcluded();
          return false;
        }
        item =
            new Item(
                level.item.match(),
                level.directory.path(),
                name,
                path,
                status,
                level.arrived,
                path.equals(shown) ? rows.apply(path, true) : level.item.row());
        if (!status.isDirectory()) {
          return offer(item);
        }
        descend(level, item, thoseThatMaySpare(positions));
      } else if (positions.get(0).isSandbox()) {
        visitMatch(level, path, status, heartbeat);
      } else if (positions.get(0).mayHoldSandboxes() && status != null && status.isDirectory()) {
        Directory child = level.directory.child(name);
        enter(child, child::close, null, positions);
      }
      return true;
    } catch (SystemException failure) {
      note(item, path, failure);
      return false;
    }
  }

  /** A deadline does not pass to a new directory of the same name. */
  private boolean isDue(BytePath path, Heartbeat heartbeat) throws SystemException {
    if (!due.contains(path) || Trash.isTrash(path.name())) {
      return due.contains(path);
    }
    try (OpenTree tree = sources.open(path, heartbeat)) {
      return !sources.deadlines().on(tree).own().isEmpty();
    }
  }

  private static boolean isReserved(BytePath name) {
    return !Discovery.mayBeSandbox(name) || AsideDirectory.isName(name);
  }

  /**
   * Inside a match, a job chooses the names, so a name alone spares no directory. Trash there is
   * purged like other files, unless a deadline has led the plan to it.
   */
  private boolean isOursInMatch(Directory.Entry entry) {
    FileStatus status = entry.status();
    return (status == null || !status.isDirectory())
        ? Markers.isControlFile(entry.name())
        : isReserved(entry.name())
            && (status.owner() == 0 || status.owner() == sources.host().userId());
  }

  private void visitMatch(
      Level above, BytePath path, @Nullable FileStatus status, Heartbeat heartbeat)
      throws SystemException {
    List<RootPosition> positions = sources.roots().positionsOf(path);
    if (isForAnEarlierTable(above.directory, positions, status)) {
      return;
    }
    if (status == null) {
      rows.apply(path, true)
          .addSkipped(
              Verdict.kept(Reason.EXCLUDED, "it is a mount, which no purge of files enters"));
      return;
    }
    Glob pattern = excluded(positions);
    if (pattern != null) {
      rows.apply(path, status.isDirectory()).addSkipped(Excludes.verdict(pattern));
      return;
    }
    Item item =
        new Item(
            path,
            path.parent(),
            path.name(),
            path,
            status,
            above.arrived,
            rows.apply(path, status.isDirectory()));
    if (!status.isDirectory()) {
      var unused = offer(item);
      return;
    }
    OpenTree tree = sources.open(path, heartbeat);
    Directory top = tree.top();
    if (top != null && status.isSameFile(tree.status())) {
      enter(top, tree::close, item, thoseThatMaySpare(positions));
    } else {
      tree.close();
    }
  }

  private void descend(Level level, Item item, List<RootPosition> positions)
      throws SystemException {
    if (levels.size() > DEEPEST) {
      level.keepsSomething = true;
      item.row()
          .addSkipped(
              Verdict.kept(
                  Reason.LIMIT, "it has more than " + DEEPEST + " levels, which only rm deletes"));
    } else {
      Directory child = level.directory.child(item.name());
      enter(child, child::close, item, positions);
    }
  }

  private void enter(
      Directory directory, Runnable close, @Nullable Item item, List<RootPosition> positions)
      throws SystemException {
    Level parent = levels.element();
    try {
      // Not by the listing, since another directory may have taken the name by now.
      Instant arrived =
          moves == null
              ? Instant.MIN
              : moves.arrivalOf(directory, directory.status(), parent.directory, parent.arrived);
      levels.push(new Level(directory, close, item, arrived, positions));
    } catch (SystemException | RuntimeException failure) {
      close.run();
      throw failure;
    }
  }

  private static @Nullable Glob excluded(List<RootPosition> positions) {
    for (RootPosition at : positions) {
      if (at.excludedBy() != null) {
        return at.excludedBy();
      }
    }
    return null;
  }

  /** The status of a mount is null. */
  private boolean isForAnEarlierTable(
      Directory parent, List<RootPosition> positions, @Nullable FileStatus status)
      throws SystemException {
    for (RootPosition at : positions) {
      if (at.isChosen()
          && isEarlierTable(at)
          && (status == null || status.isDirectory() || Discovery.rulesFile(parent, at))) {
        return true;
      }
    }
    return false;
  }

  private List<RootPosition> thoseThatMaySpare(List<RootPosition> positions) {
    return positions.stream()
        .filter(at -> at.excludes().goesOn() || (at.mayHoldSandboxes() && isEarlierTable(at)))
        .toList();
  }

  private boolean isEarlierTable(RootPosition position) {
    return root.earlierTables().anyMatch(table -> table.given().equals(position.root().given()));
  }

  private boolean offer(Item item) {
    return isWanted.test(item) && batch.add(item);
  }

  /** Entries may vanish, change their type or be covered by a mount at any time. */
  private void note(@Nullable Item item, BytePath path, SystemException failure) {
    Errno errno = failure.errno();
    if (!errno.isMissing() && errno != Errno.EXDEV && errno != Errno.ELOOP) {
      (item == null ? rows.apply(path, true) : item.row())
          .addSkipped(sources.withAdvice(path, failure.verdict()));
    }
  }

  /** A worker that hangs in the walk closes it once it wakes. */
  @Override
  public void close() {
    if (inUse.tryLock()) {
      try {
        levels.forEach(level -> level.close.run());
        levels.clear();
      } finally {
        inUse.unlock();
      }
    }
  }
}
