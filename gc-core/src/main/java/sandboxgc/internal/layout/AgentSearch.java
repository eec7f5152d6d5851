package sandboxgc.internal.layout;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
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

  /** All that an agent puts in its landmark has one shape, so a few entries tell. */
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
      // This may be only the disk that holds the landmark, which is bound into the data directory.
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
   * Looks upwards, from the directory's own path and from every other mount that shows it. Of
   * several answers, what is never ours comes first, and then a data directory with records.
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
        BytePath view = mount.target().resolve(place.path().relativeTo(shown.path()));
        // No higher than the mount: being bound into a sandbox does not make a volume the agent's.
        if (table.visibleAt(view).equals(mount)) {
          addAbove(view, mount.target(), found);
        }
      }
    }
    Position best = null;
    for (Position position : found) {
      if (agent.neverOurs().contains(position.child())) {
        return position;
      }
      best = best != null && hasRecords(best.data()) ? best : position;
    }
    return best;
  }

  private void addAbove(BytePath view, BytePath highest, List<Position> found)
      throws SystemException {
    for (BytePath part = view;
        !part.equals(BytePath.ROOT) && part.startsWith(highest);
        part = part.parent()) {
      if (isAgentsName(part.name()) && isDataDirectory(part.parent())) {
        found.add(new Position(part.parent(), view.relativeTo(part.parent())));
      }
    }
  }

  private boolean isAgentsName(BytePath child) {
    String name = child.text();
    return name.equals(agent.landmark()) || agent.neverOurs().contains(name);
  }

  private boolean hasRecords(BytePath data) throws SystemException {
    return entries.exists(data.resolve(agent.records()));
  }

  private boolean isDataDirectory(BytePath directory) throws SystemException {
    for (String name : agent.marks()) {
      BytePath mark = directory.resolve(name);
      if (entries.mayBeAnAgents(mark.parent()) && entries.exists(mark)) {
        return true;
      }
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
      if (entries.mayBeAnAgents(entry)
          && (name.text().matches(agent.entryName()) || hasChild(entry))) {
        return true;
      }
    }
    return false;
  }

  /**
   * Knows a landmark by what it holds, for one that only a symbolic link or a setting of the agent
   * ties to its data directory.
   */
  private @Nullable Position inLoneLandmark(BytePath directory, List<BytePath> children)
      throws SystemException {
    Pattern entryName = Pattern.compile(agent.entryName());
    List<BytePath> named = new ArrayList<>();
    for (BytePath part = directory; !part.equals(BytePath.ROOT); part = part.parent()) {
      if (entryName.matcher(part.name().text()).matches()) {
        named.add(part);
      }
    }
    for (int next = 0; next < children.size() && named.size() < MOST_ENTRIES_TRIED; next++) {
      if (entryName.matcher(children.get(next).text()).matches()) {
        named.add(directory.resolve(children.get(next)));
      }
    }
    for (BytePath entry : named) {
      // A child that is a mount is a sandbox to be unmounted, and may hang.
      boolean mayLook = directory.startsWith(entry) || !entries.isMountPoint(entry);
      if (mayLook && entries.mayBeAnAgents(entry) && hasChild(entry) && isMarked(entry)) {
        BytePath below = directory.relativeTo(entry.parent());
        return new Position(entry.parent(), BytePath.of(agent.landmark()).resolve(below));
      }
    }
    return null;
  }

  private boolean hasChild(BytePath entry) throws SystemException {
    return entries.exists(entry.resolve(agent.entryChild()));
  }

  /** Many a job is named by a UUID and has a directory called {@code volumes}. */
  private boolean isMarked(BytePath entry) throws SystemException {
    for (String mark : agent.entryMarks()) {
      if (entries.exists(entry.resolve(mark))) {
        return true;
      }
    }
    return entry.parent().name().text().equals(agent.landmark());
  }
}
