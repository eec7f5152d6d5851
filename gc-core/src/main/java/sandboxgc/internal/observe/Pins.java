package sandboxgc.internal.observe;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Pin;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.PinTable;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds the pin of the ledger that keeps a tree. A pin follows its file: one that is no longer at
 * its path is searched for by its identity. It also keeps a file or link that has taken its name,
 * wherever its directory is by then, since that is how editors and many programs save one.
 * Thread-safe.
 */
public final class Pins {
  private final LedgerStore ledgers;
  private final InstantSource clock;
  private final HostFiles files;
  private final MountTable table;
  private final BindAliases views;

  /** The pins, if they are read only once. */
  private final @Nullable List<PinTable.Row> snapshot;

  private final Map<PinTable.Row, Boolean> inPlace = new ConcurrentHashMap<>();

  Pins(
      LedgerStore ledgers,
      InstantSource clock,
      HostFiles files,
      MountTable table,
      BindAliases views,
      @Nullable List<PinTable.Row> snapshot) {
    this.ledgers = ledgers;
    this.clock = clock;
    this.files = files;
    this.table = table;
    this.views = views;
    this.snapshot = snapshot;
  }

  /** Returns the pins as they are now, so that no tree takes a query. */
  Pins snapshot() {
    return new Pins(ledgers, clock, files, table, views, read());
  }

  boolean mayBeAny() {
    return snapshot != null ? !snapshot.isEmpty() : ledgers.mayHavePins();
  }

  private List<PinTable.Row> read() {
    Ledger ledger = ledgers.mayHavePins() ? ledgers.existingAndSound() : null;
    if (ledger == null) {
      return List.of();
    }
    Instant now = clock.instant();
    return ledger.pins().all().stream().filter(row -> row.holdsAt(now)).toList();
  }

  /**
   * Returns the verdict if a pinned file is the tree, or lies above it or in it.
   *
   * @param mayWalk whether to search all of the tree for pinned files that have been moved
   */
  @Nullable Verdict on(OpenTree tree, Surroundings around, boolean mayWalk, Heartbeat heartbeat)
      throws SystemException {
    List<PinTable.Row> rows;
    try {
      rows = snapshot != null ? snapshot : read();
    } catch (UncheckedIOException | RefusedException unreadable) {
      return Verdict.failed(Reason.IO, "it may be pinned, and " + unreadable.getMessage());
    }
    if (rows.isEmpty()) {
      return null;
    }
    List<BytePath> paths = views.pathsOf(tree.path());
    Collection<BytePath> above = around.directoriesAbove();
    Set<Location> placesAbove = above.stream().map(table::shownAt).collect(Collectors.toSet());
    List<PinTable.Row> moved = new ArrayList<>(0);
    for (PinTable.Row row : rows) {
      BytePath pinned = row.pin().path();
      boolean isNear =
          tree.path().startsWith(pinned)
              || placesAbove.contains(table.shownAt(pinned))
              || views.of(pinned).stream()
                  .anyMatch(
                      view ->
                          paths.stream()
                              .anyMatch(
                                  path ->
                                      view.path().startsWith(path) && path.startsWith(view.top())));
      if (isNear || !isOnOtherShare(table, pinned, tree)) {
        boolean isInPlace = isInPlace(row, heartbeat);
        if (isNear
            && (isInPlace || !directoryOfFile(files, pinned, heartbeat).equals(Fingerprint.NONE))) {
          return verdict(row.pin(), pinned.equals(tree.path()) ? "" : pinned + " is ");
        }
        if (!isInPlace) {
          moved.add(row);
        }
      }
    }
    PinTable.Row found = moved.isEmpty() ? null : search(moved, tree, above, mayWalk, heartbeat);
    return found == null ? null : verdict(found.pin(), "what was " + found.pin().path() + " is ");
  }

  /** Returns the verdict if one of these directories is pinned. */
  @Nullable Verdict above(Collection<BytePath> directories, Heartbeat heartbeat)
      throws SystemException {
    for (BytePath directory :
        (snapshot != null ? snapshot : read()).isEmpty() ? List.<BytePath>of() : directories) {
      heartbeat.inside("look into", directory);
      Verdict verdict = of(directory, files.cachedStatus(directory), heartbeat);
      if (verdict != null) {
        return verdict;
      }
    }
    return null;
  }

  /** Returns the verdict if this very file or directory is pinned, wherever it has been moved. */
  @Nullable Verdict of(BytePath path, FileStatus file, Heartbeat heartbeat) throws SystemException {
    for (PinTable.Row row : snapshot != null ? snapshot : read()) {
      BytePath pinned = row.pin().path();
      boolean isAtItsPath =
          file.isDirectory()
              ? table.shownAt(pinned).equals(table.shownAt(path)) && isInPlace(row, heartbeat)
              : pinned.name().equals(path.name())
                  && table.locate(pinned).equals(table.locate(path));
      if (isAtItsPath || isOn(row, path, file, heartbeat)) {
        return verdict(row.pin(), path + " is ");
      }
    }
    return null;
  }

  /**
   * A pin on a mount point identifies the directory beneath. That moves only with a directory above
   * it, and so keeps its name.
   */
  private boolean isOn(PinTable.Row row, BytePath path, FileStatus shown, Heartbeat heartbeat)
      throws SystemException {
    if (row.file().describes(shown)) {
      return true;
    }
    if (path.equals(BytePath.ROOT) || !row.pin().path().name().equals(path.name())) {
      return false;
    }
    if (!shown.isDirectory() && row.directory().matches(directoryOfFile(files, path, heartbeat))) {
      return true;
    }
    Fingerprint beneath =
        table.visibleAt(path).target().equals(path) ? identify(files, path, heartbeat) : null;
    return beneath != null && row.file().matches(beneath);
  }

  /** A hung share with a pin on it must not hold up the trees of other filesystems. */
  static boolean isOnOtherShare(MountTable table, BytePath pinned, OpenTree tree) {
    return Ancestors.andSelf(pinned.parent()).anyMatch(at -> table.visibleAt(at).row().mayHang())
        && !table.locate(pinned).device().equals(table.locate(tree.path()).device());
  }

  private boolean isInPlace(PinTable.Row row, Heartbeat heartbeat) throws SystemException {
    Boolean known = inPlace.get(row);
    if (known == null) {
      Fingerprint now = identify(files, row.pin().path(), heartbeat);
      known = now != null && row.file().mayMatch(now);
      if (snapshot != null) {
        inPlace.put(row, known);
      }
    }
    return known;
  }

  /**
   * Returns the identity of a resolved path's parent, if something else than a directory is there.
   */
  public static Fingerprint directoryOfFile(HostFiles files, BytePath path, Heartbeat heartbeat)
      throws SystemException {
    try (OpenTree file = OpenTree.open(files, path, null, heartbeat)) {
      FileStatus status = file.status();
      return status == null || status.isDirectory()
          ? Fingerprint.NONE
          : file.parent().fingerprint(BytePath.of("."));
    }
  }

  /** Returns the identity of what is at a resolved path, or null if nothing is. */
  public static @Nullable Fingerprint identify(HostFiles files, BytePath path, Heartbeat heartbeat)
      throws SystemException {
    try (OpenTree file = OpenTree.open(files, path, null, heartbeat)) {
      return file.isAbsent() ? null : file.parent().fingerprint(path.name());
    }
  }

  private PinTable.@Nullable Row search(
      List<PinTable.Row> moved,
      OpenTree tree,
      Collection<BytePath> above,
      boolean mayWalk,
      Heartbeat heartbeat)
      throws SystemException {
    for (BytePath directory : above) {
      try {
        FileStatus shown = files.cachedStatus(directory);
        for (PinTable.Row row : moved) {
          if (isOn(row, directory, shown, heartbeat)) {
            return row;
          }
        }
      } catch (SystemException failure) {
        if (!failure.errno().isDenied() && !failure.errno().isMissing()) {
          throw failure;
        }
      }
    }
    OpenTree own = tree.isAbsent() ? tree : tree.ownFiles();
    FileStatus status = own.status();
    for (PinTable.Row row : moved) {
      if (status != null && isOn(row, tree.path(), status, heartbeat)) {
        return row;
      }
    }
    if (!mayWalk) {
      return null;
    }
    PinTable.Row found = tree.searchAllOwn((top, way) -> MovedPins.find(moved, top, heartbeat));
    return found == null && table.visibleAt(tree.path()).row().type().equals("tmpfs")
        ? tree.searchMount(top -> MovedPins.find(moved, top, heartbeat), heartbeat)
        : found;
  }

  private static Verdict verdict(Pin pin, String subject) {
    return Verdict.kept(Reason.PINNED, subject + describe(pin));
  }

  /** Returns a sentence such as "pinned by alice until 2026-01-02T03:04:05Z: INC-123". */
  public static String describe(Pin pin) {
    Instant until = pin.until();
    return "pinned by "
        + pin.actor()
        + (until == null ? "" : " until " + Times.exact(until))
        + (pin.reason().isEmpty() ? "" : ": " + BytePath.of(pin.reason()));
  }
}
