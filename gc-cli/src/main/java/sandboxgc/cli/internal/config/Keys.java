package sandboxgc.cli.internal.config;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Texts;
import sandboxgc.internal.policy.Glob;

/** Every setting. */
public final class Keys {
  public static final Key<Boolean> DRY_RUN =
      toggle("dry-run", "Show what would happen; change nothing.");
  static final Key<Boolean> LAZY =
      toggle("lazy", "Detach a mount that stays busy, like umount -l.");
  static final Key<Boolean> CLEAR_IMMUTABLE =
      toggle("clear-immutable", "Clear immutable and append-only flags, to delete such files.");
  static final Key<Boolean> AS_OWNER =
      toggle("as-owner", "If a share refuses root, act as the directory's owner.");
  public static final Key<Duration> TIMEOUT =
      new Key<>(
          "timeout",
          "D",
          Duration.class,
          Values::positiveDuration,
          "Give up on a step that hangs for D (30s).");
  public static final Key<Long> THREADS =
      new Key<>(
          "threads",
          "N",
          Long.class,
          text -> Values.whole(text, 1, 1024),
          "Use at most N threads (64); over 8 only on a slow filesystem.");
  static final Key<Long> RATE =
      new Key<>(
          "rate",
          "N",
          Long.class,
          text -> Values.whole(text, 1, Long.MAX_VALUE),
          "Delete at most N files per second.");
  static final Key<Boolean> BYTES = toggle("bytes", "Count the bytes freed for each sandbox.");
  public static final Key<Boolean> IDLE_IO =
      toggle("idle-io", "Use the idle I/O class, like ionice -c 3.");

  static final Key<Root.Layout> LAYOUT =
      new Key<>(
          "layout",
          "NAME",
          Root.Layout.class,
          text -> Values.oneOf(text, Root.Layout.values()),
          "plain (default), mesos, htcondor, nomad, kubelet.");
  static final Key<Glob> MATCH =
      new Key<>(
          "match",
          "GLOB",
          Glob.class,
          Glob::choosing,
          "The sandboxes' paths, relative to ROOT (*).");
  static final Key<Glob> EXCLUDE =
      new Key<>(
          "exclude", "GLOB", Glob.class, Glob::sparing, "Keep matching paths, relative to ROOT.");
  static final Key<Root.Unit> UNIT =
      new Key<>(
          "unit",
          "NAME",
          Root.Unit.class,
          text -> Values.oneOf(text, Root.Unit.values()),
          "Delete each matching directory (default), each matching entry of any type, or each file inside.");
  static final Key<String> LANDMARK =
      new Key<>(
          "landmark",
          "NAME",
          String.class,
          Texts::landmark,
          "Sandboxes are the outermost directories that contain NAME, at any depth.");
  static final Key<Duration> OLDER_THAN =
      duration("older-than", "Delete sandboxes unchanged for D, such as 7d.");
  static final Key<Root.AgeBy> AGE_BY =
      new Key<>(
          "age-by",
          "tree|dir|access",
          Root.AgeBy.class,
          text -> Values.oneOf(text, Root.AgeBy.values()),
          "Count changes in the whole tree (default), only in its top directory, or reads too.");
  static final Key<Boolean> TRUST_MTIME =
      toggle("trust-mtime", "Use modification times only; ignore creation times and ctimes.");
  static final Key<Double> HEADROOM =
      share(
          "headroom",
          "F",
          "Shorten the age limit as the disk fills, to older-than * (1 - F - usage).");
  static final Key<Double> HIGH =
      share("high", "P", "If blocks or inodes pass P, delete the oldest...");
  static final Key<Double> LOW = share("low", "P", "...until both are down to P, such as 75%.");
  static final Key<Long> MIN_FREE = size("min-free", "With less than S free, delete the oldest...");
  static final Key<Long> TARGET_FREE = size("target-free", "...until S is free, such as 20G.");
  static final Key<Long> MAX_SIZE =
      size("max-size", "Delete the oldest until the sandboxes fit in S.");
  static final Key<Long> MAX_COUNT =
      count("max-count", "Delete the oldest until N sandboxes are left.");
  static final Key<Long> KEEP_NEWEST =
      count("keep-newest", "Keep the newest N, whatever their age or size.");
  static final Key<Root.GroupBy> GROUP_BY =
      new Key<>(
          "group-by",
          "root|parent|owner",
          Root.GroupBy.class,
          text -> Values.oneOf(text, Root.GroupBy.values()),
          "Apply max-size, max-count and keep-newest to each such group (root).");
  static final Key<Duration> MIN_AGE =
      duration("min-age", "Delete nothing younger than D to meet a limit on space or count (10m).");
  static final Key<Long> MAX_REMOVALS =
      count("max-removals", "Delete at most N sandboxes per root and sweep.");
  static final Key<Boolean> TRUST_PROCESSES =
      toggle(
          "trust-processes",
          "Treat a job without processes as finished, even if Mesos or Nomad records it as running.");
  static final Key<String> LIVE_COMMAND =
      new Key<>(
          "live-command",
          "CMD",
          String.class,
          Texts::command,
          "Keep the names or paths that CMD prints; keep everything if CMD fails.");
  static final Key<Boolean> ALLOW_EMPTY_LIST =
      toggle("allow-empty-list", "Accept a live-command that prints nothing.");
  static final Key<String> COMPANION =
      new Key<>(
          "companion",
          "SUFFIX",
          String.class,
          Texts::suffix,
          "Treat job and jobSUFFIX as one sandbox.");
  static final Key<String> KUBE_NODE =
      new Key<>(
          "kube-node",
          "NAME",
          String.class,
          text -> Texts.nodeName(text.strip()),
          "Ask the API server for this node's pods, using our service account.");
  static final Key<BytePath> NOMAD_STATE_DIR =
      path(
          "nomad-state-dir", "DIR", "Nomad's client.state_dir, if its state.db is not in client/.");
  static final Key<Boolean> UNMOUNT_CSI =
      toggle("unmount-csi", "Unmount an orphaned pod's CSI volume without its driver.");
  static final Key<Duration> GRACE =
      duration("grace", "Set sandboxes aside, restorable, for D first.");
  static final Key<String> BEFORE_DELETE =
      new Key<>(
          "before-delete",
          "CMD",
          String.class,
          Texts::command,
          "Run CMD in each unmounted sandbox first; keep the sandbox if CMD fails.");
  static final Key<String> BEFORE_DELETE_USER =
      new Key<>(
          "before-delete-user",
          "USER",
          String.class,
          text -> Texts.user(text.strip()),
          "Who runs before-delete (the sandbox's owner).");
  static final Key<Duration> BEFORE_DELETE_TIMEOUT =
      new Key<>(
          "before-delete-timeout",
          "D",
          Duration.class,
          Values::positiveDuration,
          "The time limit of before-delete (10m).");
  public static final Key<Boolean> PARTIAL_VIEW =
      toggle(
          "partial-view", "Proceed although running jobs may be invisible, as in a pid namespace.");

  public static final Key<BytePath> STATE_DIR =
      path("state-dir", "DIR", "Where deadlines, pins and history are stored.");
  static final Key<Duration> INTERVAL =
      new Key<>(
          "interval",
          "D",
          Duration.class,
          Values::positiveDuration,
          "The time between sweeps, and before the first retry (1m).");
  public static final Key<BytePath> METRICS_FILE =
      path("metrics-file", "FILE", "Write metrics to FILE, for node_exporter.");
  public static final Key<InetSocketAddress> LISTEN =
      new Key<>(
          "listen",
          "HOST:PORT",
          InetSocketAddress.class,
          Values::address,
          "Serve /metrics and /healthz.");
  public static final Key<BytePath> SOCKET =
      new Key<>(
          "socket",
          "FILE",
          BytePath.class,
          Values::socketPath,
          "Serve the agents' HTTP API on this Unix socket.");
  public static final Key<BytePath> LOG_CONFIG =
      path("log-config", "FILE", "A Logback file, for an audit log or syslog.");

  static final Key<BytePath> PATH = path("path", "DIR", "The root.");
  static final Key<Duration> EMPTY_FOR =
      duration("empty-for", "Remove a cgroup that has stayed empty for D.");

  /** The flags of every command that removes. */
  public static final List<Key<?>> REMOVAL =
      List.of(DRY_RUN, LAZY, CLEAR_IMMUTABLE, AS_OWNER, TIMEOUT, THREADS, RATE, BYTES, IDLE_IO);

  public static final List<Key<?>> POLICY =
      List.of(
          LAYOUT,
          MATCH,
          EXCLUDE,
          UNIT,
          LANDMARK,
          OLDER_THAN,
          AGE_BY,
          TRUST_MTIME,
          HEADROOM,
          HIGH,
          LOW,
          MIN_FREE,
          TARGET_FREE,
          MAX_SIZE,
          MAX_COUNT,
          KEEP_NEWEST,
          GROUP_BY,
          MIN_AGE,
          MAX_REMOVALS,
          TRUST_PROCESSES,
          LIVE_COMMAND,
          ALLOW_EMPTY_LIST,
          COMPANION,
          KUBE_NODE,
          UNMOUNT_CSI,
          NOMAD_STATE_DIR,
          GRACE,
          BEFORE_DELETE,
          BEFORE_DELETE_USER,
          BEFORE_DELETE_TIMEOUT,
          PARTIAL_VIEW);

  /** A root's keys that also keep a tree from {@code rm}, or run before it deletes one. */
  static final List<Key<?>> BINDING_RM =
      List.of(
          LAYOUT,
          COMPANION,
          LIVE_COMMAND,
          BEFORE_DELETE,
          BEFORE_DELETE_USER,
          BEFORE_DELETE_TIMEOUT);

  /**
   * A root's keys that can save a tree from its deadline. Those that bind {@code rm} come first.
   */
  static final List<Key<?>> PROTECTING =
      List.of(LAYOUT, LIVE_COMMAND, BEFORE_DELETE, COMPANION, GRACE, EXCLUDE);

  public static final List<Key<?>> OF_INSPECTION =
      join(POLICY, List.of(AS_OWNER, TIMEOUT, THREADS));
  public static final List<Key<?>> OF_SWEEP = join(POLICY, REMOVAL, List.of(METRICS_FILE));
  public static final List<Key<?>> OF_UNMOUNT =
      List.of(DRY_RUN, LAZY, TIMEOUT, THREADS, PARTIAL_VIEW);
  public static final List<Key<?>> OF_RM_AND_PRUNE = join(REMOVAL, List.of(PARTIAL_VIEW));

  /** What a saved plan cannot set: they decide what is run, and as whom. */
  static final List<Key<?>> COMMANDS = List.of(LIVE_COMMAND, BEFORE_DELETE, BEFORE_DELETE_USER);

  public static final List<Key<?>> OF_APPLY =
      join(COMMANDS, List.of(PARTIAL_VIEW), REMOVAL, List.of(METRICS_FILE));
  public static final List<Key<?>> OF_DAEMON =
      join(List.of(INTERVAL, SOCKET, LISTEN, METRICS_FILE, PARTIAL_VIEW), REMOVAL);

  /** The keys at the top of the file. Those that a root also has are its defaults. */
  public static final List<Key<?>> OF_NODE =
      join(List.of(STATE_DIR, INTERVAL, METRICS_FILE, LISTEN, SOCKET, LOG_CONFIG), REMOVAL, POLICY);

  // I/O priority belongs to the whole process.
  static final List<Key<?>> OF_ROOT =
      join(List.of(PATH), POLICY, REMOVAL.subList(0, REMOVAL.indexOf(IDLE_IO)));
  static final List<Key<?>> OF_CGROUP_ROOT = List.of(PATH, MATCH, EXCLUDE, EMPTY_FOR, OLDER_THAN);

  private Keys() {}

  private static Key<Boolean> toggle(String name, String description) {
    return new Key<>(name, "", Boolean.class, Values::truth, description);
  }

  private static Key<Duration> duration(String name, String description) {
    return new Key<>(name, "D", Duration.class, Durations::parse, description);
  }

  private static Key<Double> share(String name, String label, String description) {
    return new Key<>(name, label, Double.class, text -> Shares.parse(text), description);
  }

  private static Key<Long> size(String name, String help) {
    return new Key<>(name, "S", Long.class, Sizes::parse, help);
  }

  private static Key<Long> count(String name, String description) {
    return new Key<>(
        name, "N", Long.class, text -> Values.whole(text, 0, Long.MAX_VALUE), description);
  }

  private static Key<BytePath> path(String name, String label, String description) {
    return new Key<>(name, label, BytePath.class, Values::absolutePath, description);
  }

  @SafeVarargs
  private static List<Key<?>> join(List<Key<?>>... groups) {
    List<Key<?>> all = new ArrayList<>();
    for (List<Key<?>> group : groups) {
      all.addAll(group);
    }
    return List.copyOf(all);
  }
}
