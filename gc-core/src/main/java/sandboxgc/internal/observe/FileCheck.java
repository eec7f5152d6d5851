package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;
import static sandboxgc.internal.liveness.MachineSnapshot.Ignored.NOTHING;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.LockFile;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.TopLock;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds a reason to keep a file just before it is deleted: a keep rule of its match, a marker, lock
 * or mount of a directory above it, or a process that uses it. It caches the directories on the way
 * to the last file, so it serves one worker for a short time.
 */
final class FileCheck implements AutoCloseable {
  private static final BytePath HERE = BytePath.of(".");
  private static final long NANOS_BETWEEN_LOCK_TESTS = 10_000_000;

  /** A directory on the way. It has a verdict if it keeps all that is below it. */
  private record Level(
      BytePath path, @Nullable Directory directory, @Nullable Verdict keeps, Runnable close) {}

  private final Observer observer;
  private final RootScan scan;
  private final KeepSources sources;
  private final MachineSnapshot machine;
  private final MountTable table;
  private final MountedPlaces mounted;
  private final FileLayers layers;
  private final WholeSandboxes sandboxes;
  private final Heartbeat heartbeat;
  private final Deque<Level> levels = new ArrayDeque<>();
  private final boolean isOnNetwork;
  private final boolean mayMissProcesses;
  private long nextLockTest = System.nanoTime() + NANOS_BETWEEN_LOCK_TESTS;

  FileCheck(
      Observer observer,
      RootScan scan,
      MountedPlaces mounted,
      FileLayers layers,
      WholeSandboxes sandboxes,
      Heartbeat heartbeat)
      throws SystemException {
    this.observer = observer;
    this.scan = scan;
    machine = mounted.machine();
    this.mounted = mounted;
    this.layers = layers;
    this.sandboxes = sandboxes;
    this.heartbeat = heartbeat;
    BytePath root = scan.root().path();
    // A deadline on a companion of a sandbox above the root counts too.
    List<BytePath> related = new ArrayList<>(List.of(root));
    for (BytePath above : observer.sources().roots().wayTo(root)) {
      List<BytePath> group = observer.sources().groupOf(above, heartbeat);
      group.stream().filter(other -> !other.equals(above)).forEach(related::add);
    }
    sources = observer.sources().snapshotAround(related);
    table = machine.mountIndex().table();
    isOnNetwork = table.visibleAt(root).row().isNetwork();
    mayMissProcesses = isOnNetwork || sources.host().processView() != ProcessView.WHOLE;

    heartbeat.inside("look into", root);
    Verdict keeps = keepsRoot(root);
    Directory open = observer.node().files().open(root);
    levels.push(new Level(root, open, keeps, open::close));
  }

  /** Returns why the item stays, or null. */
  @Nullable Verdict keeps(FileWalk.Item item) throws SystemException, Setback {
    leaveLockedOrMovedLevels();
    BytePath path = item.path();
    boolean isDirectory = item.status().isDirectory();
    Level level = goTo(isDirectory ? path : item.parent(), item);
    Verdict verdict =
        level.keeps() != null ? level.keeps() : sources.pins().of(path, item.status(), heartbeat);
    if (verdict == null && path.equals(item.match())) {
      Level match = openMatch(item, requireNonNull(level.directory()));
      match.close().run();
      verdict = match.keeps();
    }
    if (verdict == null) {
      verdict =
          machine.life(
              path, item.status(), isDirectory ? level.directory() : null, NOTHING, heartbeat);
    }
    if (verdict == null) {
      verdict = mounted.needs(path);
    }
    if (verdict == null && !isDirectory) {
      verdict = sandboxes.keepsFile(path, heartbeat);
    }
    if (verdict == null
        && mayMissProcesses
        && !isDirectory
        && parentOf(item).hasLockedFile(path.name(), isOnNetwork)) {
      verdict =
          Verdict.kept(Reason.LOCKED, "a process that is out of sight holds a lock on " + path);
    }
    return verdict;
  }

  /**
   * To hold the locks instead would make the "flock -n" of a job fail in a directory that stays. On
   * a share, the tests would take longer than the deletions.
   */
  private void leaveLockedOrMovedLevels() throws SystemException {
    long now = System.nanoTime();
    if (isOnNetwork || now - nextLockTest < 0) {
      return;
    }
    nextLockTest = now + NANOS_BETWEEN_LOCK_TESTS;
    // The last level is the root, whose lock has no effect.
    List<Level> way = List.copyOf(levels);
    for (int i = 0; i < way.size() - 1; i++) {
      Level level = way.get(i);
      if (level.keeps() == null
          && isLockedOrMoved(
              requireNonNull(level.directory()), requireNonNull(way.get(i + 1).directory()))) {
        leaveUpTo(level.path().parent());
      }
    }
  }

  private boolean isLockedOrMoved(Directory directory, Directory parent) throws SystemException {
    return !directory.status().isSameFile(parent.status(directory.path().name()))
        || lockOn(directory) != null;
  }

  private void leaveUpTo(BytePath directory) {
    while (!directory.startsWith(levels.element().path())) {
      levels.pop().close().run();
    }
  }

  /** Takes the item that was last found to be free. */
  Directory parentOf(FileWalk.Item item) throws SystemException, Setback {
    return requireNonNull(goTo(item.parent(), item).directory());
  }

  /** Returns the level of a directory, or of the one above it that keeps it. */
  private Level goTo(BytePath directory, FileWalk.Item item) throws SystemException, Setback {
    leaveUpTo(directory);
    Level level = levels.element();
    while (level.keeps() == null && !level.path().equals(directory)) {
      Directory parent = requireNonNull(level.directory());
      BytePath name = directory.relativeTo(level.path()).components().get(0);
      BytePath path = level.path().resolve(name);
      if (path.equals(item.match())) {
        level = openMatch(item, parent);
      } else {
        Directory child = parent.child(name);
        level = new Level(path, child, null, child::close);
      }
      try {
        Verdict verdict =
            level.keeps() != null
                ? level.keeps()
                : keepsAllBelow(level.directory(), path.equals(item.match()));
        levels.push(new Level(path, level.directory(), verdict, level.close()));
      } catch (SystemException | RuntimeException failure) {
        level.close().run();
        throw failure;
      }
      level = levels.element();
    }
    return level;
  }

  private Level openMatch(FileWalk.Item item, Directory parent) throws SystemException, Setback {
    BytePath path = item.match();
    List<Tree> trees = new ArrayList<>(observer.inventory().treesAround(path, heartbeat));
    // The search for an agent's directory lists two levels, so it is made once for each match.
    if (item.row().holdsNoAgent(path)) {
      trees.replaceAll(tree -> tree.with(Question.AGENT, null));
    }
    Sandbox match =
        observer
            .inventory()
            .sandboxOf(new Inventory.Found(path, Sandbox.Kind.MATCHED, scan), trees);
    boolean opensByParent = trees.size() == 1 && !sources.mayRefuseRoot(path);
    OpenSandbox open =
        OpenSandbox.toPlan(observer, sources, match, opensByParent ? parent : null, heartbeat);
    try {
      Verdict verdict = open.judgeMatch();
      verdict = verdict != null ? verdict : unapproved(item);
      OpenTree files = open.members().get(0).open();
      if (verdict == null && requireNonNull(scan.discovery()).isCovered(files)) {
        verdict = Verdict.failed(Reason.MOUNT_APPEARED, "a mount appeared above " + path);
      }
      if (verdict == null) {
        item.row().noteNoAgent(path);
      }
      return new Level(path, files.top(), verdict, open::close);
    } catch (SystemException | Setback | RuntimeException failure) {
      open.close();
      throw failure;
    }
  }

  /** A plan that was confirmed names matches, or the row that the loose files share. */
  private @Nullable Verdict unapproved(FileWalk.Item item) {
    Map<BytePath, Result> approved = observer.request().goal().approved();
    Result row =
        approved == null
            ? null
            : approved.getOrDefault(item.match(), approved.get(item.row().path()));
    return approved == null || (row != null && row.outcome() == Outcome.WOULD_REMOVE)
        ? null
        : Verdict.kept(Reason.LIMIT, "it was not in the plan that was confirmed");
  }

  /**
   * A root that is or lies in an overlay's layer is kept whole. So is part of a root, by whatever
   * keeps a directory on the way to it, such as a lock.
   */
  private @Nullable Verdict keepsRoot(BytePath root) throws SystemException {
    for (BytePath at : sources.roots().wayTo(root)) {
      try (Directory above = observer.node().files().open(at)) {
        Verdict verdict = keepsAllBelow(above, false);
        if (verdict != null) {
          return verdict;
        }
      }
    }
    for (BindAliases.View view : sources.views().of(root)) {
      Verdict verdict = layers.around(machine, view.path(), heartbeat);
      if (verdict != null) {
        return verdict;
      }
    }
    return null;
  }

  private @Nullable Verdict keepsAllBelow(@Nullable Directory directory, boolean isMatch)
      throws SystemException {
    if (directory == null) {
      return Verdict.ABSENT;
    }
    BytePath path = directory.path();
    Verdict verdict = sources.pins().of(path, directory.status(), heartbeat);
    verdict = verdict != null ? verdict : sources.markers().in(directory, heartbeat);
    verdict = verdict != null ? verdict : lockOn(directory);
    verdict = verdict != null ? verdict : mounted.shows(path, scan.root().path());
    verdict = verdict != null ? verdict : sandboxes.keeps(path, heartbeat);
    return verdict != null ? verdict : layers.keeps(machine, directory, isMatch, heartbeat);
  }

  private @Nullable Verdict lockOn(Directory directory) throws SystemException {
    BytePath path = directory.path();
    if (TopLock.isHeld(directory.child(HERE), heartbeat)) {
      return TopLock.heldByUnknown(path);
    }
    // On NFS, a directory's lock holds only within one of the export's superblocks.
    Verdict verdict = isOnNetwork ? machine.lockHolders(path) : null;
    FileStatus lockFile = verdict == null ? directory.status(OpenTree.LOCK_FILE) : null;
    if (lockFile != null) {
      verdict = machine.life(path.resolve(OpenTree.LOCK_FILE), lockFile, null, NOTHING, heartbeat);
      verdict = verdict != null ? verdict : LockFile.obstacle(directory, path, table);
    }
    return verdict;
  }

  @Override
  public void close() {
    levels.forEach(level -> level.close().run());
  }
}
