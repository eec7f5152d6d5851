package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.SpaceReport;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.AgentDirectories;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.liveness.ProcessLook;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** Works out a {@link ScanReport}, in one walk of each local filesystem. Changes nothing. */
public final class NodeScan {
  private static final int LISTED = 20;
  private static final int REMEMBERED = 1000;
  private static final int WORTH_A_SWEEP = 5;
  private static final int MANY_JOBS = 5;

  /** These take no room of their own: they show the files of other filesystems, or none. */
  private static final Set<String> WITHOUT_OWN_BLOCKS =
      Set.of("overlay", "squashfs", "erofs", "nsfs", "devtmpfs");

  private static final String LIST_PODS =
      """
      kubectl --kubeconfig /etc/kubernetes/kubelet.conf get pods --all-namespaces \\
        --field-selector "spec.nodeName=${HOSTNAME,,}" \\
        --output 'jsonpath={range .items[*]}{.metadata.uid}{"\\n"}{.metadata.annotations.kubernetes\\.io/config\\.mirror}{"\\n"}{end}'
      """;

  private final Node node;
  private final Host host;
  private final Options options;
  private final UnaryOperator<Root> withDefaults;
  private final Workers workers;
  private final MountTable table;
  private final SizeWalk.Findings findings =
      new SizeWalk.Findings(REMEMBERED, REMEMBERED, NodeScan::isMoreThanOneChild);
  private final Map<BytePath, String> agents = new ConcurrentSkipListMap<>();
  private final Map<BytePath, DiskUsage> disks = new ConcurrentSkipListMap<>();
  private final List<MountRow> skipped = new ArrayList<>();

  /** {@code withDefaults} completes a proposed root, as a sweep of it would. */
  public NodeScan(Node node, Options options, UnaryOperator<Root> withDefaults) {
    this.withDefaults = withDefaults;
    this.node = node;
    this.options = options;
    host = node.watchdog().host();
    workers = node.watchdog().workers(options);
    table = host.mountTable();
  }

  /** Scans these absolute paths, and the local filesystems that are mounted in them. */
  public ScanReport scan(List<BytePath> paths) {
    List<BytePath> tops = tops(paths.stream().map(this::resolve).toList());
    AtomicInteger done = new AtomicInteger();
    for (StepResult<Integer> walk :
        workers.map(
            tops,
            (top, heartbeat) -> {
              walk(top, heartbeat);
              return done.incrementAndGet();
            },
            Integer.MAX_VALUE,
            () -> options.progress().update(done.get(), tops.size(), findings.entries.sum()))) {
      valueOr(0, walk);
    }
    List<ScanReport.Filesystem> filesystems = filesystems();
    List<SizedEntry> directories = findings.directories.largestFirst();
    Set<List<Long>> inodes = new HashSet<>();
    return new ScanReport(
        filesystems,
        skipped,
        agents(),
        directories.stream().filter(each -> !tops.contains(each.path())).limit(LISTED).toList(),
        mayHoldJobs(directories.stream().limit(WORTH_A_SWEEP).toList()),
        findings.files.largestFirst().stream()
            .filter(file -> file.bytes() > 0)
            .filter(file -> inodes.add(List.of(file.status().device(), file.status().inode())))
            .limit(LISTED)
            .toList(),
        findings.beneathMounts.stream()
            .filter(each -> each.bytes() > 0)
            .sorted(SizedEntry.LARGEST_FIRST)
            .toList(),
        deleted(filesystems),
        unseen(),
        findings.takeProblems());
  }

  private List<String> unseen() {
    List<String> unseen = new ArrayList<>();
    if (!findings.opaqueMounts.isEmpty()) {
      unseen.add(
          "files hidden beneath " + Words.count(findings.opaqueMounts.size(), "mount", "mounts"));
    }
    if (host.processView() != ProcessView.WHOLE) {
      unseen.add("deleted files that processes of other users or containers have open");
    }
    return unseen;
  }

  /** Otherwise the list would be /var, /var/lib, /var/lib/docker and so on. */
  private static boolean isMoreThanOneChild(SizedEntry directory) {
    return directory.largestChild() < directory.bytes() / 10 * 9;
  }

  private BytePath resolve(BytePath given) {
    return workers
        .call(
            heartbeat -> {
              BytePath path = new Resolver(host.files()).resolveLocally(given, table, heartbeat);
              Mount remote = remoteOnTheWay(table.visibleAt(path));
              if (remote != null && !path.equals(BytePath.ROOT)) {
                throw new RefusedException(
                    given
                        + " is on "
                        + remote.row().type()
                        + ", which scan does not enter; use du");
              }
              host.files().open(path).close();
              return path;
            })
        .orRefuse();
  }

  /** Returns a mount that may hang and that a path to this one passes, or null. */
  private @Nullable Mount remoteOnTheWay(Mount mount) {
    for (Mount each = mount; each != null; each = each.parent()) {
      if (each.row().mayHang() && (each.equals(mount) || each.parent() != null)) {
        return each;
      }
    }
    return null;
  }

  /** Returns where the walks begin, so that no place is walked twice through a bind mount. */
  private List<BytePath> tops(List<BytePath> paths) {
    List<BytePath> candidates = new ArrayList<>(paths);
    paths.forEach(path -> candidates.addAll(table.mountPointsIn(path)));
    List<BytePath> tops = new ArrayList<>();
    Set<Location> walked = new HashSet<>();
    for (BytePath path :
        candidates.stream()
            .distinct()
            .sorted(
                Comparator.comparingInt((BytePath each) -> table.shownAt(each).path().length())
                    .thenComparingInt(BytePath::length))
            .toList()) {
      Mount mount = table.visibleAt(path);
      MountRow row = mount.row();
      Location place = mount.locate(path);
      boolean isGiven = paths.contains(path);
      if (!isGiven && (!row.target().equals(path) || WITHOUT_OWN_BLOCKS.contains(row.type()))) {
        continue;
      }
      // Without the privilege, a walk stops at a directory that is bound onto itself.
      boolean isWalked =
          (host.mayUnmount() || !row.target().equals(path) || SizeWalk.covers(mount))
              && Stream.concat(Stream.of(BytePath.ROOT), Ancestors.andSelf(place.path()))
                  .anyMatch(above -> walked.contains(new Location(place.device(), above)));
      if (remoteOnTheWay(mount) != null) {
        if (row.isNetwork() || row.type().startsWith("fuse") || !row.hasAnonymousDevice()) {
          skipped.add(row);
        }
      } else if (!isWalked) {
        walked.add(place);
        tops.add(path);
      }
    }
    return tops;
  }

  private void walk(BytePath path, Heartbeat heartbeat) throws SystemException {
    AgentDirectories known = AgentDirectories.onLocalMounts(host, table, heartbeat);
    heartbeat.at("scan", path);
    try (Directory top = host.files().open(path)) {
      disks.put(path, top.usage());
      new SizeWalk(table.visibleAt(path), findings, directory -> recognise(directory, known))
          .measure(top, heartbeat);
    } catch (SystemException failure) {
      // A single file can be a mount, and a job's mounts come and go.
      if (!failure.errno().isMissing()) {
        throw failure;
      }
    }
  }

  private void recognise(BytePath directory, AgentDirectories known) {
    try {
      String agent = agents.size() < REMEMBERED ? known.agentAt(directory) : null;
      if (agent != null) {
        agents.put(directory, agent);
      }
    } catch (SystemException failure) {
      findings.problem(failure.getMessage());
    }
  }

  private List<ScanReport.Filesystem> filesystems() {
    Map<String, BytePath> byDevice = new LinkedHashMap<>();
    disks.keySet().forEach(path -> byDevice.putIfAbsent(table.shownAt(path).device(), path));
    return disks.entrySet().stream()
        .filter(disk -> disk.getKey().equals(byDevice.get(table.shownAt(disk.getKey()).device())))
        .sorted(Comparator.comparingDouble(disk -> -disk.getValue().fullest()))
        .map(
            disk ->
                new ScanReport.Filesystem(
                    disk.getKey(),
                    table.visibleAt(disk.getKey()).row().type(),
                    RootSweep.diskOf(disk.getValue())))
        .toList();
  }

  /** An agent in another's directory is a job's, or part of an image. */
  private List<ScanReport.Agent> agents() {
    List<ScanReport.Agent> outermost = new ArrayList<>();
    agents.forEach(
        (path, layout) -> {
          if (Ancestors.andSelf(path.parent()).noneMatch(agents::containsKey)
              && !isBoundIntoAnother(path, layout)) {
            outermost.add(agent(layout, path));
          }
        });
    return outermost;
  }

  /** The disk of an agent's sandboxes looks like an agent's directory too. */
  private boolean isBoundIntoAnother(BytePath disk, String layout) {
    for (Map.Entry<BytePath, String> other : agents.entrySet()) {
      BytePath sandboxes = rootFor(other.getKey(), other.getValue());
      if (other.getValue().equals(layout)
          && rootFor(disk, layout).equals(disk)
          && !sandboxes.equals(other.getKey())
          && table.shownAt(sandboxes).isWithin(table.shownAt(disk))
          && !table.shownAt(other.getKey()).isWithin(table.shownAt(disk))) {
        return true;
      }
    }
    return false;
  }

  /** No age limit is proposed where a root has one of its own, by whatever path. */
  private ScanReport.Agent agent(String layout, BytePath path) {
    Root.Layout swept =
        Arrays.stream(Root.Layout.values())
            .filter(each -> each.toString().equals(layout))
            .findAny()
            .orElse(null);
    if (swept == null) {
      return new ScanReport.Agent(layout, path, null, false, false, null, null);
    }
    BytePath sandboxes = landmarkOf(path, layout);
    for (ManagedRoot root : node.keep().roots()) {
      if (liesIn(root.path(), sandboxes)
          || (root.given().layout() == swept && liesIn(root.path(), path))) {
        return agent(
            layout,
            path,
            root.given(),
            true,
            node.keep().roots().stream().filter(each -> each.path().equals(root.path())).toList());
      }
    }
    List<BytePath> known = knownRoots(path);
    for (BytePath root : known) {
      if (liesIn(root, sandboxes) || liesIn(sandboxes, root) || liesIn(path, root)) {
        return new ScanReport.Agent(layout, path, null, false, false, null, root);
      }
    }
    // Roots may not overlap.
    boolean holdsRoot = known.stream().anyMatch(root -> root.startsWith(path));
    Root proposal = proposal(holdsRoot ? sandboxes : rootFor(path, layout), swept);
    // A command that nobody has configured is not run.
    return proposal.liveCommand() != null
        ? new ScanReport.Agent(layout, path, proposal, false, false, null, null)
        : agent(
            layout,
            path,
            proposal,
            false,
            List.of(ManagedRoot.of(withDefaults.apply(proposal), options)));
  }

  /** Takes the tables of the root's path. */
  private ScanReport.Agent agent(
      String layout, BytePath path, Root root, boolean isConfigured, List<ManagedRoot> tables) {
    List<ManagedRoot> real = tables.stream().filter(each -> !each.options().dryRun()).toList();
    SpaceReport space = sandboxes(real.isEmpty() ? tables : real);
    return new ScanReport.Agent(layout, path, root, isConfigured, real.isEmpty(), space, null);
  }

  private boolean liesIn(BytePath path, BytePath directory) {
    return path.startsWith(directory) || table.shownAt(path).isWithin(table.shownAt(directory));
  }

  /** Returns the configured roots, and those that other configurations have recorded. */
  private List<BytePath> knownRoots(BytePath near) {
    return node.keep().lookUp(List.of(near), options) instanceof StepResult.Done<KeepSources> done
        ? done.value().roots().paths()
        : node.keep().roots().stream().map(ManagedRoot::path).toList();
  }

  /** A sweep enters no mount, so sandboxes on a disk of their own need their root there. */
  private BytePath rootFor(BytePath data, String layout) {
    BytePath sandboxes = landmarkOf(data, layout);
    return table.visibleAt(sandboxes).target().equals(sandboxes) ? sandboxes : data;
  }

  /** Returns where an agent has its sandboxes. */
  private static BytePath landmarkOf(BytePath data, String layout) {
    return Layout.all(false).stream()
        .filter(each -> each.name().equals(layout))
        .map(each -> data.resolve(requireNonNullElse(each.landmark(), "")))
        .findAny()
        .orElse(data);
  }

  /** Returns a root with the age limit of the example configuration for its layout. */
  private static Root proposal(BytePath path, Root.Layout layout) {
    Root.Builder root = Root.at(path).layout(layout);
    return switch (layout) {
      case NOMAD -> root.olderThan(Duration.ofDays(3)).build();
      case HTCONDOR -> root.olderThan(Duration.ofHours(1)).build();
      case KUBELET -> root.olderThan(Duration.ofHours(1)).liveCommand(LIST_PODS).build();
      default -> root.olderThan(Duration.ofDays(7)).build();
    };
  }

  private @Nullable SpaceReport sandboxes(List<ManagedRoot> tables) {
    ManagedRoot root = tables.get(0);
    BytePath sandboxes = root.path().resolve(requireNonNullElse(root.layout().landmark(), ""));
    if (remoteOnTheWay(table.visibleAt(sandboxes)) != null) {
      return null;
    }
    SpaceReport space = SpaceSurvey.ofSandboxes(node, new RootCheck(node).check(tables), options);
    space.problems().forEach(findings::problem);
    return space.filesystems().isEmpty() ? null : space;
  }

  private List<SizedEntry> mayHoldJobs(List<SizedEntry> directories) {
    return valueOr(
        List.of(),
        workers.call(
            heartbeat -> {
              ProtectedPaths system = new ProtectedPaths(host, table, List.of(), heartbeat);
              return directories.stream()
                  .filter(each -> each.subdirectories() >= MANY_JOBS)
                  .filter(each -> system.objectionToRoot(each.path()) == null)
                  .filter(
                      each ->
                          agents.keySet().stream()
                              .noneMatch(
                                  agent ->
                                      agent.startsWith(each.path())
                                          || each.path().startsWith(agent)))
                  .toList();
            }));
  }

  private List<SpaceReport.HeldFile> deleted(List<ScanReport.Filesystem> filesystems) {
    List<SpaceReport.HeldFile> files =
        valueOr(
            new ArrayList<>(),
            new ProcessLook(host, workers)
                .take(
                    heartbeat -> {
                      ProcessSnapshot processes = host.processes().snapshot(table, heartbeat);
                      List<SpaceReport.HeldFile> all = new ArrayList<>();
                      for (ScanReport.Filesystem each : filesystems) {
                        all.addAll(
                            new HeldFiles(host, table, each.path()).deleted(processes, heartbeat));
                      }
                      return all;
                    }));
    files.sort(Comparator.comparingLong(file -> -requireNonNullElse(file.bytes(), 0L)));
    return files;
  }

  private <T> T valueOr(T fallback, StepResult<T> result) {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException();
    }
    return result.orElse(
        failure -> {
          findings.problem(failure.detail());
          return fallback;
        });
  }
}
