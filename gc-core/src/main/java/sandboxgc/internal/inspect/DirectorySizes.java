package sandboxgc.internal.inspect;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.internal.watchdog.Workers;

/**
 * Lists directories with the size of each entry. It remembers the largest subdirectories that it
 * has walked, and walks the others again when they are asked for. Changes nothing.
 */
public final class DirectorySizes {
  /**
   * One directory.
   *
   * @param entries largest first; a mount point has the size of what lies beneath it
   */
  public record Listing(
      BytePath path, List<SizedEntry> entries, DiskUsage disk, List<String> problems) {}

  private final Host host;
  private final Options options;
  private final Workers workers;
  private volatile MountTable table;
  private final SizeWalk.Findings findings;
  private final Map<Long, String> owners = new ConcurrentHashMap<>();

  /** Remembers the sizes of at most {@code remembered} directories. */
  public DirectorySizes(Watchdog watchdog, Options options, int remembered) {
    this.options = options;
    host = watchdog.host();
    workers = watchdog.workers(options);
    table = host.mountTable();
    findings = new SizeWalk.Findings(remembered, 0, any -> true);
  }

  public MountTable table() {
    return table;
  }

  /** Forgets the sizes in and above paths that have changed, and reads the mounts again. */
  public void forget(List<BytePath> changed) {
    table = host.mountTable();
    Set<BytePath> tops = Set.copyOf(changed);
    Set<BytePath> above = changed.stream().flatMap(Ancestors::andSelf).collect(Collectors.toSet());
    findings.directories.removeIf(
        path -> above.contains(path) || Ancestors.andSelf(path).anyMatch(tops::contains));
  }

  /** Returns how many entries the walks have met so far. */
  public long entriesSeen() {
    return findings.entries.sum();
  }

  /** Follows the links in an absolute path. */
  public BytePath resolve(BytePath path) {
    return workers.call(beat -> new Resolver(host.files()).resolve(path, beat)).orRefuse();
  }

  /** Measures the wanted entries of a resolved directory. Refuses one that cannot be listed. */
  public Listing list(BytePath path, Predicate<BytePath> wanted) {
    Listing shallow = workers.call(heartbeat -> read(path, wanted, heartbeat)).orRefuse();
    List<SizedEntry> entries = new ArrayList<>();
    List<SizedEntry> unknown = new ArrayList<>();
    for (SizedEntry entry : shallow.entries()) {
      SizedEntry known =
          entry.status().isDirectory() ? findings.directories.at(entry.path()) : entry;
      if (known != null && known.status().isSameFile(entry.status())) {
        entries.add(known);
      } else {
        unknown.add(entry);
      }
    }
    List<StepResult<SizedEntry>> walked =
        workers.map(
            unknown,
            this::measure,
            Integer.MAX_VALUE,
            () -> options.progress().update(0, unknown.size(), entriesSeen()));
    for (int i = 0; i < unknown.size(); i++) {
      SizedEntry alone = unknown.get(i);
      entries.add(
          walked
              .get(i)
              .orElse(
                  failure -> {
                    findings.problem(failure.detail());
                    return alone;
                  }));
    }
    entries.sort(SizedEntry.LARGEST_FIRST);
    findings.beneathMounts.clear();
    lookUpOwners(entries);
    return new Listing(path, entries, shallow.disk(), findings.takeProblems());
  }

  private Listing read(BytePath path, Predicate<BytePath> wanted, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("list", path);
    try (Directory shown = host.files().open(path);
        Directory bare = shown.withoutMounts()) {
      Directory directory = bare == null ? shown : bare;
      List<SizedEntry> entries = new ArrayList<>();
      for (BytePath name :
          directory.list(false, each -> wanted.test(path.resolve(each)), heartbeat)) {
        heartbeat.beat();
        FileStatus status = statusOf(directory, name);
        if (status != null) {
          entries.add(SizedEntry.shareOf(path.resolve(name), status));
        }
      }
      return new Listing(path, entries, shown.usage(), List.of());
    }
  }

  private @Nullable FileStatus statusOf(Directory directory, BytePath name) throws SystemException {
    try {
      return directory.status(name);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV) {
        throw failure;
      }
    }
    // Without the privilege to see beneath a mount, its root stands for the mount point.
    try {
      return host.files().cachedStatus(directory.path().resolve(name));
    } catch (SystemException failure) {
      findings.problem(failure.getMessage());
      return null;
    }
  }

  private SizedEntry measure(SizedEntry entry, Heartbeat heartbeat) throws SystemException {
    BytePath path = entry.path();
    boolean isMountPoint = table.visibleAt(path).target().equals(path);
    heartbeat.inside("measure", path.parent());
    try (Directory shown = host.files().open(path.parent());
        Directory bare = isMountPoint ? shown.withoutMounts() : null;
        Directory top = (bare == null ? shown : bare).child(path.name())) {
      return new SizeWalk(table.holding(path), findings, any -> {}).measure(top, heartbeat);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV || failure.errno().isMissing()) {
        return entry;
      }
      throw failure;
    }
  }

  private void lookUpOwners(List<SizedEntry> entries) {
    List<Long> uids =
        entries.stream()
            .map(SizedEntry::uid)
            .distinct()
            .filter(uid -> !owners.containsKey(uid))
            .toList();
    owners.putAll(JobUsers.names(host, workers, uids, options.timeout()));
  }

  /** Returns the name of a listed entry's owner, or the number. */
  public String ownerOf(SizedEntry entry) {
    return owners.getOrDefault(entry.uid(), "" + entry.uid());
  }

  /** Returns whether a listed entry's path still leads to the file that was listed. */
  public boolean isStillThere(SizedEntry entry) {
    return workers
        .call(heartbeat -> read(entry.path().parent(), entry.path()::equals, heartbeat).entries())
        .orElse(failure -> List.of())
        .stream()
        .anyMatch(now -> now.status().isSameFile(entry.status()));
  }
}
