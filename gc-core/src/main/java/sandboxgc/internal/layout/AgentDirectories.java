package sandboxgc.internal.layout;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.MountTable;

/** Recognises agents' directories above and in a tree, with no configuration. For one thread. */
public final class AgentDirectories {
  /** An agent's directory, and its layout as a root. */
  public record Found(BytePath path, Layout layout) {}

  /** How far below a tree's top an agent's directory is searched for. */
  public static final int LEVELS = 2;

  private static final Pattern ENTRY_NAMES =
      Pattern.compile(
          Layout.AGENTS.stream()
              .filter(agent -> !agent.isEngine())
              .map(agent -> agent.entryName().pattern())
              .distinct()
              .collect(Collectors.joining("|")));

  /** The children by which an agent's directory may be known. */
  public static final Set<BytePath> TELLING_NAMES =
      Layout.TELLING_NAMES.stream().map(BytePath::of).collect(Collectors.toUnmodifiableSet());

  private final Entries entries;
  private final Heartbeat heartbeat;

  public AgentDirectories(Host host, MountTable table, Heartbeat heartbeat) {
    this(new Entries(host, table, heartbeat), heartbeat);
  }

  private AgentDirectories(Entries entries, Heartbeat heartbeat) {
    this.entries = entries;
    this.heartbeat = heartbeat;
  }

  /** Returns a copy that enters no mount that may hang. */
  public static AgentDirectories onLocalMounts(Host host, MountTable table, Heartbeat heartbeat) {
    return new AgentDirectories(new Entries(host, table, heartbeat).onLocalMounts(), heartbeat);
  }

  /** Returns the name of the agent or engine whose directory this is, or null. */
  public @Nullable String agentAt(BytePath directory) throws SystemException {
    for (Agent agent : Layout.AGENTS) {
      if (new AgentSearch(agent, entries).isCertainly(directory)) {
        return agent.name();
      }
    }
    boolean isCondors =
        isExecuteDirectory(directory)
            && (directory.parent().name().text().contains("condor")
                || entries.directoriesIn(directory).stream()
                    .anyMatch(name -> name.text().matches("dir_\\d+")));
    return isCondors ? "htcondor" : null;
  }

  /** HTCondor keeps no records beside its sandboxes, so the usual name is the only hint. */
  public static boolean isExecuteDirectory(BytePath directory) {
    return directory.name().text().equals("execute");
  }

  /**
   * Returns the innermost agent's directory that a directory is or lies in, through any bind mount.
   */
  public @Nullable Found around(BytePath directory, BindAliases views) throws SystemException {
    for (BindAliases.View view : views.of(directory)) {
      for (BytePath above : thoseThatExist(view.withAncestors())) {
        for (Agent agent : Layout.AGENTS) {
          if (new AgentSearch(agent, entries).isCertainly(above)) {
            return new Found(above, Layout.of(agent, new Position(above, BytePath.of(""))));
          }
        }
      }
    }
    return null;
  }

  /** Takes ancestors, innermost first. Returns the outer ones, up to the first that is missing. */
  private List<BytePath> thoseThatExist(List<BytePath> ancestors) throws SystemException {
    int from = ancestors.size();
    while (from > 0 && entries.exists(ancestors.get(from - 1))) {
      from--;
    }
    return ancestors.subList(from, ancestors.size());
  }

  /** Returns whether some agent would give this name to a sandbox. */
  public static boolean mayBeAnEntry(BytePath name) {
    return ENTRY_NAMES.matcher(name.text()).matches();
  }

  /** The same for a name in a listing. Each such name has a hyphen, or begins with "S". */
  public static boolean mayBeAnEntry(byte[] bytes, int from, int to) {
    int at = from;
    while (at < to && bytes[at] != '-') {
      at++;
    }
    return (at < to || bytes[from] == 'S') && mayBeAnEntry(BytePath.of(bytes, from, to));
  }

  /**
   * Returns the {@code pods/} or the like that contains a tree, where no data directory is visible.
   */
  public @Nullable Found landmarkAbove(BytePath tree) throws SystemException {
    for (Agent agent : Layout.AGENTS) {
      Position position = new AgentSearch(agent, entries).inLoneLandmark(tree, List.of());
      if (position != null) {
        BytePath landmark = position.data();
        return new Found(
            landmark, Layout.of(agent, new Position(landmark, BytePath.of(agent.landmark()))));
      }
    }
    return null;
  }

  /**
   * Describes an agent's directory that is this top or lies in its top two levels, or returns null.
   * Only what root or a system account owns counts, and no mount is entered.
   */
  public @Nullable String heldBy(Directory top) throws SystemException {
    return heldBy(top, LEVELS);
  }

  /** Like {@link #heldBy(Directory)}, down to this many levels. With 0, only the top is checked. */
  public @Nullable String heldBy(Directory top, int levels) throws SystemException {
    try {
      return search(top, levels, entries.ofSystemAccounts());
    } catch (SystemException failure) {
      // It is searched again once the deletion has made it readable.
      if (failure.errno() != Errno.EACCES) {
        throw failure;
      }
      return null;
    }
  }

  private @Nullable String search(Directory directory, int levels, Entries owned)
      throws SystemException {
    List<BytePath> telling = new ArrayList<>(0);
    List<BytePath> children =
        directory.list(
            (name, mayBeDirectory) -> {
              if (TELLING_NAMES.contains(name)) {
                telling.add(name);
              }
              return mayBeDirectory && (levels > 0 || mayBeAnEntry(name));
            },
            heartbeat);
    for (Agent agent : Layout.AGENTS) {
      AgentSearch search = new AgentSearch(agent, owned);
      if ((!telling.isEmpty() && search.isCertainly(directory.path()))
          || search.holdsSandboxes(directory.path(), children)) {
        return directory.path() + " is a directory of " + agent.name();
      }
    }
    for (BytePath name : levels > 0 ? children : List.<BytePath>of()) {
      try (Directory child = directory.child(name)) {
        String found = search(child, levels - 1, owned);
        if (found != null) {
          return found;
        }
      } catch (SystemException failure) {
        if (failure.errno() != Errno.EXDEV && !Entries.leadsNowhere(failure)) {
          throw failure;
        }
      }
    }
    return null;
  }

  /** Returns whether an agent's directory may be known by a child of this name. */
  public static boolean isTelling(BytePath name) {
    return TELLING_NAMES.contains(name);
  }
}
