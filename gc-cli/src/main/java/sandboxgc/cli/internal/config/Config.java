package sandboxgc.cli.internal.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.internal.cgroup.CgroupRoot;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.GivenRule;
import sandboxgc.internal.roots.RecordedRoot;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * A checked configuration.
 *
 * @param file null if there is none, and no drop-in
 * @param files those that were read: the file, and then its drop-ins
 * @param settings the top of the file, with the variables and flags over it
 * @param roots the file's roots
 * @param tables the settings of each of those roots
 * @param chosen what the command concerns: the ROOT that it was given, or else the file's roots
 * @param acceptsPartialView whether all that a sweep would remove may be removed from inside a pid
 *     namespace
 * @param hasOwnPolicy whether flags or variables set a limit. One at the top of the file is only a
 *     default for its roots.
 * @param recordedRoots the roots as the file alone has them, since flags apply to one run
 * @param flags what the command line sets
 * @param configured gives what the variables and the file set for the root at a resolved path
 * @param withOwnSandboxes the roots with the match, layout, unit and landmarks that the file gives
 */
public record Config(
    @Nullable BytePath file,
    List<BytePath> files,
    Settings settings,
    BytePath stateDirectory,
    Options options,
    List<Root> roots,
    List<Settings> tables,
    List<Root> chosen,
    boolean acceptsPartialView,
    boolean hasOwnPolicy,
    List<CgroupRoot> cgroupRoots,
    List<RecordedRoot> recordedRoots,
    Settings flags,
    Function<BytePath, Settings> configured,
    List<Root> withOwnSandboxes) {
  public Duration interval() {
    return settings.get(Keys.INTERVAL, Duration.ofMinutes(1));
  }

  /** Refuses a pipe. It would be empty the next time, and so have no rule that keeps anything. */
  public void requireReadableAgain(Host host, String when) {
    for (BytePath path : files) {
      try {
        if (host.files().cachedStatus(path).isPipe()) {
          throw new RefusedException(
              path + " is a pipe, which cannot be read again " + when + "; give a file");
        }
      } catch (SystemException goneOrClosed) {
        // Reading it will tell.
      }
    }
  }

  public boolean hasMetrics() {
    return Policies.hasMetrics(settings);
  }

  /** A dry run that the file asks for is a trial to be watched. Any other leaves no trace. */
  public @Nullable BytePath metricsFile() {
    return options.dryRun() && !settings.isFromFile(Keys.DRY_RUN)
        ? null
        : settings.get(Keys.METRICS_FILE);
  }

  /**
   * Returns a hash of the settings in force. Nodes that are configured alike have the same,
   * whatever their comments, their spelling of values, and their own names and addresses.
   */
  public String hash() {
    List<Key<?>> ofOneNode = List.of(Keys.KUBE_NODE, Keys.LISTEN);
    Set<String> parts = new TreeSet<>(List.of(settings.without(ofOneNode).canonical()));
    // The order counts only among the tables of one path.
    Map<BytePath, String> byPath = new HashMap<>();
    for (int i = 0; i < roots.size(); i++) {
      byPath.merge(
          roots.get(i).path(), tables.get(i).without(ofOneNode).canonical(), String::concat);
    }
    parts.addAll(byPath.values());
    cgroupRoots.forEach(root -> parts.add(root.toString()));
    CRC32 hash = new CRC32();
    hash.update(parts.toString().getBytes(UTF_8));
    return HexFormat.of().toHexDigits((int) hash.getValue());
  }

  /**
   * Returns the file's roots whose match or layout this run replaces. What keeps their own
   * sandboxes still applies.
   */
  public List<Root> overriddenRoots() {
    return withOwnSandboxes.stream()
        .filter(own -> roots.stream().noneMatch(root -> sandboxesOf(root).equals(sandboxesOf(own))))
        .toList();
  }

  private static List<?> sandboxesOf(Root root) {
    return List.of(root.path(), root.match(), root.layout(), root.unit(), root.landmarks());
  }

  /**
   * Returns the configured root that a path leads to, or else one with the policy of the root
   * around it or the file's defaults, which must set a limit.
   */
  public Root rootAt(BytePath path, Watchdog watchdog) {
    return rootAt(path, watchdog, true);
  }

  /** Like {@link #rootAt(BytePath, Watchdog)}. A root that is only measured needs no limit. */
  public Root rootAt(BytePath path, Watchdog watchdog, boolean needsLimit) {
    RootPaths paths = new RootPaths(watchdog, options);
    RootPaths.Resolved chosen = paths.resolve(path);
    BytePath real = paths.real(chosen, chosen);
    MountTable table = watchdog.host().mountTable();
    BytePath asConfigured = real;
    for (int i = 0; i < roots.size(); i++) {
      Root root = roots.get(i);
      BytePath top = paths.real(paths.resolve(root.path()), chosen);
      BytePath written = requireNonNull(tables.get(i).get(Keys.PATH));
      if (!real.startsWith(top) && real.startsWith(paths.real(paths.resolve(written), chosen))) {
        throw new RefusedException(
            "the root " + written + " leads elsewhere by now; reload the daemon");
      }
      if (table.shownAt(top).equals(table.shownAt(real))) {
        return root;
      }
      asConfigured =
          real.startsWith(top) ? root.path().resolve(real.relativeTo(top)) : asConfigured;
    }
    Settings own = flags.over(configured.apply(asConfigured));
    if (needsLimit && !Policies.hasLimit(own)) {
      throw new RefusedException(Policies.lackOfLimit(real));
    }
    return Policies.checkedRoot(real, own);
  }

  /** Returns the root that a sweep would have, given this one's path, layout and age as flags. */
  public Root withDefaults(Root proposal) {
    Settings own = new Settings();
    own.put(Keys.LAYOUT, proposal.layout(), "scan");
    own.put(Keys.OLDER_THAN, requireNonNull(proposal.olderThan()), "scan");
    return Policies.root(proposal.path(), own.over(configured.apply(proposal.path())));
  }

  /**
   * Returns this configuration for removals by hand in the chosen directory. If flags or variables
   * give that directory rules that bind such removals, it becomes a root, since only a root has
   * rules. The file's defaults count once it has a policy of its own.
   */
  public Config withRulesOfFlags() {
    if (Keys.BINDING_RM.stream()
        .noneMatch(key -> settings.has(key) && (hasOwnPolicy || !settings.isFromFile(key)))) {
      return this;
    }
    return new Config(
        file,
        files,
        settings,
        stateDirectory,
        options,
        Stream.concat(chosen.stream(), roots.stream()).distinct().toList(),
        tables,
        chosen,
        acceptsPartialView,
        hasOwnPolicy,
        cgroupRoots,
        recordedRoots,
        flags,
        configured,
        withOwnSandboxes);
  }

  /**
   * Returns the strictest flag or variable that protects the sandboxes of roots, or null. A key at
   * the top of the file is only a default for the file's roots.
   */
  public @Nullable GivenRule givenRule() {
    List<Object> protectNothing = List.of(Duration.ZERO, Root.Layout.PLAIN);
    for (Key<?> key : Keys.PROTECTING) {
      if (!protectNothing.containsAll(settings.all(key)) && !settings.isFromFile(key)) {
        return new GivenRule(settings.origin(key), Keys.BINDING_RM.contains(key));
      }
    }
    return null;
  }

  /** For a command that only reads: its dry runs do not belong in an audit log. */
  public Config withoutLog() {
    return new Config(
        file,
        files,
        settings.without(List.of(Keys.LOG_CONFIG)),
        stateDirectory,
        options,
        roots,
        tables,
        chosen,
        acceptsPartialView,
        hasOwnPolicy,
        cgroupRoots,
        recordedRoots,
        flags,
        configured,
        withOwnSandboxes);
  }

  /**
   * Returns this configuration for a sweep of a plan's roots, each of which must accept a partial
   * view.
   */
  public Config applying(List<Root> planned) {
    boolean accepted =
        planned.stream()
            .allMatch(root -> flags.over(configured.apply(root.path())).isOn(Keys.PARTIAL_VIEW));
    return new Config(
        file,
        files,
        settings,
        stateDirectory,
        options,
        roots.stream().map(root -> whileApplying(root, planned)).toList(),
        tables,
        planned,
        accepted,
        hasOwnPolicy,
        cgroupRoots,
        recordedRoots,
        flags,
        configured,
        withOwnSandboxes);
  }

  /**
   * As in the plan's sweep, a planned root replaces the configured one of the same path, and flags
   * do not change the others' policies.
   */
  private Root whileApplying(Root root, List<Root> planned) {
    return planned.stream()
        .filter(twin -> twin.path().equals(root.path()))
        .findAny()
        .orElseGet(
            () ->
                roots.stream().filter(table -> table.path().equals(root.path())).count() > 1
                    ? root
                    : Policies.checkedRoot(
                        root.path(),
                        flags.without(Keys.POLICY).over(configured.apply(root.path()))));
  }
}
