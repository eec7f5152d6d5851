package sandboxgc.internal.observe;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.KeepRules;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.LoopDevice;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SharedFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.watchdog.StepResult;

/** Reads facts for one request, many sandboxes side by side. */
public final class Observer {
  private static final int MOST_AT_A_TIME = 500;

  /** How many hard-linked files are followed in all, which bounds the memory. */
  private static final int MOST_SHARED_FILES = 400_000;

  private final Node node;
  private final KeepSources sources;
  private final KeepSources snapshot;
  private final Request request;
  private final Map<SweptRoot, RootScan> roots = new LinkedHashMap<>();
  private final Map<BytePath, List<BytePath>> nested;
  private final Snapshots snapshots;
  private final MovedDeadlines movedDeadlines;
  private final Set<LoopDevice.Inode> unmountedImages = ConcurrentHashMap.newKeySet();
  private final SharedFiles sharedFiles = new SharedFiles();
  private final LoopDevicesToDetach foreseenDevices = new LoopDevicesToDetach();

  private final Set<BytePath> gone = ConcurrentHashMap.newKeySet();
  private volatile boolean skipsLedger;
  private volatile int mostSharedOfATree = MOST_SHARED_FILES;

  /** {@code snapshot} has each pause and deadline of the roots read once, for planning. */
  Observer(
      Node node,
      KeepSources sources,
      KeepSources snapshot,
      Request request,
      List<RootScan> scans,
      Map<BytePath, List<BytePath>> nested) {
    this.node = node;
    this.sources = sources;
    this.snapshot = snapshot;
    this.request = request;
    this.nested = nested;
    scans.forEach(scan -> roots.put(scan.swept(), scan));
    snapshots = new Snapshots(node.watchdog());
    movedDeadlines = new MovedDeadlines(node, sources, request);
    try {
      skipsLedger = request.goal().isByHand() && sources.deadlines().isEmpty();
    } catch (UncheckedIOException | RefusedException warnedOfByTheRecorder) {
      skipsLedger = true;
    }
    if (!scans.isEmpty()) {
      node.commands().load(request.options());
    }
  }

  /** Reads what is needed, and puts the sandboxes with their new facts in their places. */
  void read(List<Sandbox> sandboxes, List<Plan.Need> needs) {
    Map<Integer, Plan.Need> distinct = new LinkedHashMap<>();
    Set<Integer> untied = new HashSet<>();
    for (Plan.Need need : needs) {
      if (need.also() == Question.TIES) {
        untied.add(need.sandbox());
      } else {
        distinct.putIfAbsent(need.sandbox(), need);
      }
    }
    if (!untied.isEmpty()) {
      snapshots.tie(sandboxes, untied, this);
    }
    mostSharedOfATree = Math.max(16, MOST_SHARED_FILES / Math.max(1, distinct.size()));
    List<Plan.Need> rest = readTops(sandboxes, List.copyOf(distinct.values()));
    for (List<Plan.Need> alike : byOptions(rest, need -> sandboxes.get(need.sandbox()))) {
      Options options = optionsOf(sandboxes.get(alike.get(0).sandbox()));
      WholeWalks walks = request.walks();
      Iterator<StepResult<Sandbox>> results =
          node.watchdog()
              .workers(options)
              .inspect(
                  alike.stream()
                      .map(need -> Map.entry(need, sandboxes.get(need.sandbox())))
                      .toList(),
                  (item, heartbeat) -> examine(item.getValue(), item.getKey(), null, heartbeat),
                  walks == null ? () -> {} : walks.reporter(options.progress(), alike.size()))
              .iterator();
      for (Plan.Need need : alike) {
        Sandbox before = sandboxes.get(need.sandbox());
        sandboxes.set(need.sandbox(), results.next().orElse(why -> failed(before, why)));
      }
    }
  }

  private Sandbox failed(Sandbox sandbox, Verdict why) {
    Verdict advised = sources.withAdvice(sandbox.first().path(), why);
    return sandbox.with(sandbox.trees().stream().map(tree -> tree.failed(advised)).toList());
  }

  /**
   * Reads the tops of plain siblings through one open parent, many to a step. On most sweeps that
   * settles nearly all of them. Returns the needs that are left for a step of their own.
   */
  private List<Plan.Need> readTops(List<Sandbox> sandboxes, List<Plan.Need> needs) {
    List<Plan.Need> rest = new ArrayList<>();
    List<List<Plan.Need>> batches = new ArrayList<>();
    BytePath parent = null;
    for (Plan.Need need : needs) {
      Sandbox sandbox = sandboxes.get(need.sandbox());
      BytePath path = sandbox.first().path();
      // On a share, the round trips would be made one after the other.
      if (need.depth() != KeepRules.Depth.QUICK
          || need.also() != null
          || request.walks() != null
          || sandbox.root() == null
          || sandbox.trees().size() > 1
          || sources.mayRefuseRoot(path)
          || sources.table().holding(path).row().mayHang()
          || !sources.table().mountPointsIn(path).isEmpty()) {
        rest.add(need);
        continue;
      }
      if (!path.parent().equals(parent)
          || batches.get(batches.size() - 1).size() == MOST_AT_A_TIME) {
        parent = path.parent();
        batches.add(new ArrayList<>());
      }
      batches.get(batches.size() - 1).add(need);
    }
    List<Sandbox> before = batches.isEmpty() ? List.of() : List.copyOf(sandboxes);
    // This work never waits, so more workers than cores would only get in each other's way.
    Iterator<StepResult<Map<Integer, Sandbox>>> results =
        node.watchdog()
            .workers(request.options())
            .map(
                batches,
                (batch, heartbeat) -> readSiblings(before, batch, heartbeat),
                Runtime.getRuntime().availableProcessors(),
                () -> {})
            .iterator();
    for (List<Plan.Need> batch : batches) {
      Map<Integer, Sandbox> read = results.next().orElse(metAgainAndReported -> Map.of());
      read.forEach(sandboxes::set);
      batch.stream().filter(need -> !read.containsKey(need.sandbox())).forEach(rest::add);
    }
    return rest;
  }

  private Map<Integer, Sandbox> readSiblings(
      List<Sandbox> sandboxes, List<Plan.Need> needs, Heartbeat heartbeat) throws SystemException {
    Map<Integer, Sandbox> read = new HashMap<>();
    BytePath parent = sandboxes.get(needs.get(0).sandbox()).first().path().parent();
    heartbeat.inside("look into", parent);
    try (Directory open = node.files().open(parent)) {
      for (Plan.Need need : needs) {
        heartbeat.beat();
        try {
          read.put(need.sandbox(), examine(sandboxes.get(need.sandbox()), need, open, heartbeat));
        } catch (SystemException metAgainAndReported) {
          // It gets a step of its own.
        }
      }
    }
    return read;
  }

  private Sandbox examine(
      Sandbox sandbox, Plan.Need need, @Nullable Directory parent, Heartbeat heartbeat)
      throws SystemException {
    for (int attempt = 1; ; attempt++) {
      long began = System.nanoTime();
      try (OpenSandbox open =
          OpenSandbox.toPlan(
              this, sandbox.root() == null ? sources : snapshot, sandbox, parent, heartbeat)) {
        open.read(need);
        return open.sandbox();
      } catch (Setback setback) {
        if (!setback.isWorthRetrying() || attempt == Setback.MOST_ATTEMPTS) {
          return failed(sandbox, setback.verdict());
        }
        snapshots.dropBefore(began);
      }
    }
  }

  /** Returns whether nothing keeps a directory that a layout's sandboxes have left empty. */
  public boolean allowsLeftover(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = sources.open(path, heartbeat)) {
      return !new KeepFacts(tree, Tree.State.PRESENT, sources, heartbeat)
          .holdsLeftover(request.goal().now());
    }
  }

  /** Groups work that the same workers can do: roots may differ in timeout, threads and rate. */
  public <T> Collection<List<T>> byOptions(List<T> items, Function<T, Sandbox> sandboxOf) {
    Map<List<?>, List<T>> groups = new LinkedHashMap<>();
    Map<Options, List<T>> known = new HashMap<>();
    for (T item : items) {
      known
          .computeIfAbsent(
              optionsOf(sandboxOf.apply(item)),
              how ->
                  groups.computeIfAbsent(
                      List.of(how.timeout(), how.threads(), how.rate()), any -> new ArrayList<>()))
          .add(item);
    }
    return groups.values();
  }

  public Options optionsOf(Sandbox sandbox) {
    RootScan root = rootOf(sandbox);
    return root == null ? request.options() : root.root().options();
  }

  public @Nullable RootScan rootOf(Sandbox sandbox) {
    return sandbox.root() == null ? null : roots.get(sandbox.root());
  }

  /** Returns the hints of a sandbox's root, or null if it has none or the walks must be whole. */
  @Nullable WalkHints hintsOf(Sandbox sandbox) {
    RootScan root = rootOf(sandbox);
    return root == null || request.walks() != null || request.goal().kind() != Goal.Kind.SWEEP
        ? null
        : node.hints().get(root.root().path());
  }

  /** Notes that this run has taken a tree and its mounts, which older snapshots still show. */
  public void noteGone(BytePath tree) {
    gone.add(tree);
  }

  /** The unmount of an image writes to it, which must not make its tree young. */
  public void noteUnmountOf(LoopDevice.Inode image) {
    unmountedImages.add(image);
  }

  Set<LoopDevice.Inode> unmountedImages() {
    return unmountedImages;
  }

  boolean isGone(BytePath tree) {
    return gone.contains(tree);
  }

  /** Returns the named paths that were folded into a tree. */
  public List<BytePath> nestedIn(BytePath tree) {
    return nested.getOrDefault(tree, List.of());
  }

  /** No fault of the ledger stops a removal by hand, and none is waited for twice. */
  void noteStuckLedger() {
    skipsLedger = true;
  }

  /** Returns whether a removal by hand has nothing to ask of the ledger, or cannot. */
  boolean skipsLedger() {
    return skipsLedger;
  }

  Inventory inventory() {
    return new Inventory(node, sources, request);
  }

  public Node node() {
    return node;
  }

  public KeepSources sources() {
    return sources;
  }

  /** Returns a sentence on each marker in or above a directory that was met and does not count. */
  public List<String> ignoredMarkers(BytePath directory) {
    return snapshot.markers().ignored(directory);
  }

  public Request request() {
    return request;
  }

  public Collection<RootScan> roots() {
    return roots.values();
  }

  public Snapshots snapshots() {
    return snapshots;
  }

  MovedDeadlines movedDeadlines() {
    return movedDeadlines;
  }

  SharedFiles sharedFiles() {
    return sharedFiles;
  }

  LoopDevicesToDetach foreseenDevices() {
    return foreseenDevices;
  }

  int mostSharedOfATree() {
    return mostSharedOfATree;
  }
}
