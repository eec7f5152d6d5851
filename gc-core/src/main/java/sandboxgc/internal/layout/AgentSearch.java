package sandboxgc.internal.layout;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds where a directory lies in an agent's data directory. Only entries that the agent can have
 * made count, or any user of a shared directory could stop its sweep by imitating one.
 */
final class AgentSearch {
  private static final BytePath TOP = BytePath.of("");

  /** All that an agent puts in its landmark has one shape, so a few entries are enough. */
  private static final int MOST_ENTRIES_TRIED = 16;

  private final Agent agent;
  private final Entries entries;

  AgentSearch(Agent agent, Entries entries) {
    this.agent = agent;
    this.entries = entries;
  }

  /** Returns where a root lies that the operator gave this agent's layout, or null. */
  @Nullable Position fit(BytePath root) throws SystemException {
    BytePath landmark = root.resolve(agent.landmark());
    if (entries.exists(landmark)) {
      // This may be only the disk that contains the landmark, which is bound into the data
      // directory.
      Position bound = hasRecords(root) ? null : inDataDirectory(landmark);
      return new Position(bound == null ? root : bound.data(), TOP);
    }
    Position inside = inDataDirectory(root);
    return inside != null ? inside : inLoneLandmark(root, entries.directoriesIn(root));
  }

  /** Returns where a directory with these children lies, or null if it is not this agent's. */
  @Nullable Position find(BytePath directory, List<BytePath> children) throws SystemException {
    Position inside = inDataDirectory(directory);
    if (inside != null) {
      return inside;
    }
    boolean mayBeData = false;
    for (BytePath child : children) {
      mayBeData |= isAgentsName(child);
    }
    return mayBeData && isDataDirectory(directory)
        ? new Position(directory, TOP)
        : inLoneLandmark(directory, children);
  }

  /**
   * Searches upwards, from the directory's own path and from every other mount that shows it. If
   * several match, a protected position wins, and then a data directory that has the agent's
   * records.
   */
  private @Nullable Position inDataDirectory(BytePath directory) throws SystemException {
    List<Position> found = new ArrayList<>();
    addAbove(directory, BytePath.ROOT, found);
    MountTable table = entries.mounts();
    Mount own = table.visibleAt(directory);
    Location place = own.locate(directory);
    for (Mount mount : table.root().subtree()) {
      Location shown = mount.row().source();
      if (!mount.equals(own) && place.isWithin(shown)) {
        BytePath alias = mount.target().resolve(place.path().relativeTo(shown.path()));
        // No higher than the mount: being bound into a sandbox does not make a volume the agent's.
        if (table.visibleAt(alias).equals(mount)) {
          addAbove(alias, mount.target(), found);
        }
      }
    }
    Position best = null;
    for (Position position : found) {
      if (agent.protects(position.child())) {
        return position;
      }
      best = best != null && hasRecords(best.data()) ? best : position;
    }
    return best;
  }

  private void addAbove(BytePath alias, BytePath highest, List<Position> found)
      throws SystemException {
    for (BytePath part = alias;
        !part.equals(BytePath.ROOT) && part.startsWith(highest);
        part = part.parent()) {
      if (isAgentsName(part.name()) && isDataDirectory(part.parent())) {
        found.add(new Position(part.parent(), alias.relativeTo(part.parent())));
      }
    }
  }

  private boolean isAgentsName(BytePath child) {
    String name = child.text();
    return name.equals(agent.landmark()) || agent.protects(name);
  }

  private boolean hasRecords(BytePath data) throws SystemException {
    return entries.exists(data.resolve(agent.records()));
  }

  /**
   * Returns whether a directory has the agent's records or sandboxes. Its children's names are not
   * enough: a checkout may have {@code pods} and {@code plugins}.
   */
  boolean isCertainly(BytePath directory) throws SystemException {
    BytePath landmark = directory.resolve(agent.landmark());
    return hasMark(directory)
        || (!agent.isEngine()
            && entries.mayBeAnAgents(landmark)
            && holdsSandboxes(landmark, entries.directoriesIn(landmark)));
  }

  /** Returns whether a directory with these children is the landmark, under any name. */
  boolean holdsSandboxes(BytePath directory, List<BytePath> children) throws SystemException {
    int tried = 0;
    for (BytePath name : agent.isEngine() ? List.<BytePath>of() : children) {
      if (isEntryName(name) && tried++ < MOST_ENTRIES_TRIED) {
        BytePath entry = directory.resolve(name);
        // A child that is a mount is a sandbox to be unmounted, and may hang.
        if (!entries.isMountPoint(entry) && isEntry(entry)) {
          return true;
        }
      }
    }
    return false;
  }

  private boolean isEntryName(BytePath name) {
    return agent.entryName().matcher(name.text()).matches();
  }

  private boolean isEntry(BytePath entry) throws SystemException {
    return entries.mayBeAnAgents(entry) && hasChild(entry) && isMarked(entry);
  }

  private boolean hasMark(BytePath directory) throws SystemException {
    for (String name : agent.marks()) {
      BytePath mark = directory.resolve(name);
      boolean isAgents =
          name.contains("/")
              ? isInAgentsDirectory(mark)
              : entries.exists(mark) && (entries.mayBeAnAgents(mark) || isConfirmed(mark));
      if (isAgents && !isNamesake(mark)) {
        return true;
      }
    }
    return false;
  }

  private boolean isInAgentsDirectory(BytePath record) throws SystemException {
    return entries.mayBeAnAgents(record.parent()) && entries.exists(record);
  }

  /** Docker's only mark is a file, which by itself proves nothing in a sticky directory. */
  private boolean isConfirmed(BytePath mark) throws SystemException {
    return mark.name().text().equals("engine-id")
        && isInAgentsDirectory(mark.parent().resolve("volumes/metadata.db"));
  }

  /** Returns whether an entry only has a mark's name, as a sandbox or a source directory may. */
  private boolean isNamesake(BytePath mark) throws SystemException {
    if (entries.isMountPoint(mark)) {
      return false;
    }
    return switch (mark.name().text()) {
      case "engine-id" -> entries.isDirectory(mark);
      case "db.sql" -> entries.isDirectory(mark) || isSqlScript(mark);
      case "raft" -> hasEntriesButNot(mark, "raft.db", "peers.info");
      case "libpod" ->
          hasEntriesButNot(mark, "bolt_state.db", "db.sql")
              && !entries.exists(mark.parent().resolve("storage.lock"));
      default -> false;
    };
  }

  /** Returns false for an empty or unreadable directory, which may still be the agent's. */
  private boolean hasEntriesButNot(BytePath directory, String... records) throws SystemException {
    List<BytePath> names = entries.namesIn(directory);
    return !names.isEmpty() && Stream.of(records).map(BytePath::of).noneMatch(names::contains);
  }

  /** Podman's database is binary, unlike an SQL dump of the same name. */
  private boolean isSqlScript(BytePath mark) {
    try {
      String head = entries.head(mark, 4096);
      return head.indexOf(0) < 0 && (head.contains(";") || head.contains("--"));
    } catch (SystemException unreadable) {
      return false;
    }
  }

  private boolean isDataDirectory(BytePath directory) throws SystemException {
    boolean marked = hasMark(directory);
    if (marked || agent.isEngine()) {
      return marked;
    }
    BytePath landmark = directory.resolve(agent.landmark());
    if (!entries.mayBeAnAgents(landmark)) {
      return entries.wereGivenToOneUser(landmark, directory.resolve(agent.records()));
    }
    for (String name : agent.neverOurs()) {
      if (entries.mayBeAnAgents(directory.resolve(name))) {
        return true;
      }
    }
    for (BytePath name : entries.directoriesIn(landmark)) {
      BytePath entry = landmark.resolve(name);
      if (entries.mayBeAnAgents(entry) && (isEntryName(name) || hasChild(entry))) {
        return true;
      }
    }
    return false;
  }

  /**
   * Recognises a landmark by its content, for one that only a symbolic link or a setting of the
   * agent ties to its data directory.
   */
  @Nullable Position inLoneLandmark(BytePath directory, List<BytePath> children)
      throws SystemException {
    BytePath landmark = BytePath.of(agent.landmark());
    for (BytePath part = directory; !part.equals(BytePath.ROOT); part = part.parent()) {
      if (isEntryName(part.name()) && !entries.isMountThatMayHang(part) && isEntry(part)) {
        return new Position(part.parent(), landmark.resolve(directory.relativeTo(part.parent())));
      }
    }
    return holdsSandboxes(directory, children) ? new Position(directory, landmark) : null;
  }

  private boolean hasChild(BytePath entry) throws SystemException {
    return entries.exists(entry.resolve(agent.entryChild()));
  }

  /** A UUID as its name and a directory {@code volumes} are not enough: many jobs have both. */
  private boolean isMarked(BytePath entry) throws SystemException {
    for (String mark : agent.entryMarks()) {
      if (entries.exists(entry.resolve(mark))) {
        return true;
      }
    }
    return entry.parent().name().text().equals(agent.landmark());
  }
}
