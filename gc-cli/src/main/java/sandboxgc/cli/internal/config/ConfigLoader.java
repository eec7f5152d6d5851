package sandboxgc.cli.internal.config;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.internal.cgroup.CgroupRoot;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.policy.Glob;
import sandboxgc.internal.roots.RecordedRoot;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * Lays flags over variables over the file, and reports all their faults at once, before anything is
 * touched.
 */
public final class ConfigLoader {
  private static final int MOST_FAULTS_SHOWN = 50;
  private static final String ARGUMENT = "";

  /** The limits, and the keys that make no sense without one. */
  private static final List<Key<?>> LIMITS =
      List.of(
          Keys.OLDER_THAN,
          Keys.HEADROOM,
          Keys.HIGH,
          Keys.LOW,
          Keys.MIN_FREE,
          Keys.TARGET_FREE,
          Keys.MAX_SIZE,
          Keys.MAX_COUNT,
          Keys.KEEP_NEWEST,
          Keys.GROUP_BY);

  /** What the configuration is for. */
  public enum Purpose {
    /** A sweep, for which each chosen root needs a limit. */
    SWEEP,
    OTHER,
    /** Like a sweep, but nothing is done, so the files may be anybody's. */
    CHECK,
    /** A measurement, for which the chosen directory may be protected. */
    MEASURE
  }

  /** A root with its settings. The origin is where its path was written. */
  private record Draft(String origin, BytePath path, Settings settings) {}

  private final Watchdog watchdog;
  private final Host host;
  private final Map<String, BytePath> environment;
  private final Settings flags;
  private final Purpose purpose;
  private final Set<String> faults = new LinkedHashSet<>();
  private final Set<String> gaps = new LinkedHashSet<>();

  public ConfigLoader(
      Watchdog watchdog, Map<String, BytePath> environment, Settings flags, Purpose purpose) {
    this.watchdog = watchdog;
    this.environment = environment;
    this.flags = flags;
    this.purpose = purpose;
    host = watchdog.host();
  }

  /**
   * Loads the named file, or else the default one if it exists, and its drop-ins. With {@code
   * chosen}, policy flags concern that root alone.
   *
   * @throws RefusedException with a line for each fault
   */
  public Config load(@Nullable BytePath named, @Nullable BytePath chosen) {
    Settings variables = Variables.read(environment);
    ConfigFiles file =
        new ConfigFiles(
                watchdog, Policies.options(flags.over(variables)).build(), purpose == Purpose.CHECK)
            .read(named);
    Stream.of(flags.faults(), variables.faults(), file.faults()).forEach(faults::addAll);
    if (chosen == null && purpose != Purpose.OTHER) {
      file.warnOfEmptyFiles();
    }
    Settings node = flags.over(variables).over(file.top());
    BytePath state = node.get(Keys.STATE_DIR, defaultStateDirectory());
    RootPaths paths = new RootPaths(watchdog, Policies.options(node).build());
    RootPaths.Resolved argument = chosen == null ? null : resolve(chosen, ARGUMENT, paths);
    IdentityHashMap<ConfigFile.Section, BytePath> places = new IdentityHashMap<>();
    Map<BytePath, BytePath> byRealPath = new HashMap<>();
    for (ConfigFile.Section section : file.roots()) {
      BytePath root = pathOf(section);
      if (root != null) {
        RootPaths.Resolved resolved = resolve(root, section.settings().origin(Keys.PATH), paths);
        places.put(section, resolved.path());
        if (argument != null) {
          byRealPath.putIfAbsent(paths.real(resolved, argument), resolved.path());
        }
      }
    }
    BytePath real = argument == null ? null : paths.real(argument, argument);
    BytePath target = real == null ? null : byRealPath.getOrDefault(real, real);

    List<Draft> drafts = new ArrayList<>();
    List<RecordedRoot> recorded = new ArrayList<>();
    Map<BytePath, List<Settings>> sections = new HashMap<>();
    List<Draft> ownSettings = new ArrayList<>();
    for (ConfigFile.Section section : file.roots()) {
      BytePath resolved = places.get(section);
      if (resolved != null) {
        String origin = section.settings().origin(Keys.PATH);
        sections.computeIfAbsent(resolved, any -> new ArrayList<>()).add(section.settings());
        Settings own =
            flags
                .over(variables)
                .without(List.of(Keys.MATCH, Keys.LAYOUT, Keys.UNIT, Keys.LANDMARK))
                .over(section.settings())
                .over(file.top());
        if (faults.isEmpty() && Policies.conflicts(own).isEmpty() && Policies.gaps(own).isEmpty()) {
          ownSettings.add(new Draft(origin, resolved, own));
        }
        recorded.add(Policies.recorded(resolved, section.settings().over(file.top())));
        Settings given =
            target == null || target.equals(resolved) ? flags : flags.without(Keys.POLICY);
        drafts.add(
            new Draft(
                origin, resolved, given.over(variables).over(section.settings()).over(file.top())));
      } else {
        checkPairs(flags.over(variables).over(section.settings()).over(file.top()));
      }
    }
    byRealPath.forEach(
        (path, configured) -> sections.putIfAbsent(path, requireNonNull(sections.get(configured))));
    checkOverlaps(drafts);
    if (purpose == Purpose.SWEEP && target == null && file.roots().isEmpty()) {
      // Otherwise the deadlines would be carried out, without the grace or command that was given.
      Keys.POLICY.stream()
          .filter(key -> flags.has(key) && !key.equals(Keys.PARTIAL_VIEW))
          .forEach(
              key ->
                  gaps.add(
                      flags.origin(key)
                          + ": it applies only to a root; give a ROOT, or configure one"));
    }
    List<Draft> concerned =
        drafts.stream().filter(draft -> target == null || draft.path().equals(target)).toList();
    if (target != null && concerned.isEmpty()) {
      concerned =
          List.of(
              new Draft(
                  ARGUMENT,
                  target,
                  flags.over(variables).over(settingsOfPlace(target, sections, file.top()))));
    }
    Stream.concat(drafts.stream(), concerned.stream())
        .forEach(draft -> checkPairs(draft.settings()));
    for (Draft draft : concerned) {
      if ((purpose == Purpose.SWEEP || purpose == Purpose.CHECK)
          && !Policies.hasLimit(draft.settings())) {
        gaps.add(at(draft.origin()) + Policies.lackOfLimit(draft.path()));
      }
    }
    List<CgroupRoot> cgroupRoots =
        file.cgroupRoots().stream().map(this::cgroupRoot).filter(Objects::nonNull).toList();
    if (file.isWhole()) {
      faults.addAll(gaps);
    }
    if (!faults.isEmpty()) {
      throw refusal();
    }

    // The chosen root is the very object that the file's roots have, if it is one of them.
    IdentityHashMap<Draft, Root> roots = new IdentityHashMap<>();
    Function<Draft, Root> toRoot =
        draft -> roots.computeIfAbsent(draft, any -> Policies.root(draft.path(), draft.settings()));
    return new Config(
        file.name(),
        file.paths(),
        node,
        state,
        Policies.options(node).build(),
        drafts.stream().map(toRoot).toList(),
        drafts.stream().map(Draft::settings).toList(),
        concerned.stream().map(toRoot).toList(),
        acceptsPartialView(concerned, target == null || purpose == Purpose.MEASURE ? node : null),
        Policies.hasLimit(flags.over(variables)),
        cgroupRoots,
        recorded,
        flags,
        root -> variables.over(settingsOfPlace(root, sections, file.top())),
        ownSettings.stream().map(toRoot).toList());
  }

  /** A root's policy also applies through a bind mount, and to a directory inside the root. */
  private Settings settingsOfPlace(
      BytePath path, Map<BytePath, List<Settings>> sections, Settings top) {
    for (Map.Entry<BytePath, List<Settings>> tables : sections.entrySet()) {
      MountTable mounts = host.mountTable();
      Location root = mounts.shownAt(tables.getKey());
      Location place = mounts.shownAt(path);
      if (path.equals(tables.getKey()) || (!sections.containsKey(path) && place.isWithin(root))) {
        Settings first = tables.getValue().get(0);
        if (tables.getValue().size() > 1) {
          throw new RefusedException(
              first.origin(Keys.PATH)
                  + ": several tables have the path "
                  + tables.getKey()
                  + ", so it can only be swept whole, by that path, and without a saved plan");
        }
        return place.equals(root)
            ? first.over(top)
            : forPart(
                first.without(List.of(Keys.EXCLUDE)).over(top),
                place.path().relativeTo(root.path()));
      }
    }
    return top;
  }

  /**
   * The root's patterns are relative to the root, whose own excludes still apply in the part. Its
   * limits are for its sandboxes, so a part that contains none gets no limit.
   */
  private static Settings forPart(Settings ofRoot, BytePath way) {
    Glob.Cursor match =
        Glob.start(
            ofRoot.texts(Keys.MATCH).isEmpty()
                ? patternsOf(ofRoot).stream().map(Glob::choosing).toList()
                : ofRoot.all(Keys.MATCH));
    boolean isInMatch = false;
    for (BytePath name : way.components()) {
      match = match.down(name);
      isInMatch |= match.matched() != null;
    }
    boolean hasSandboxes =
        isInMatch
            ? ofRoot.get(Keys.UNIT) == Root.Unit.FILE || !ofRoot.all(Keys.LANDMARK).isEmpty()
            : match.goesOn();
    boolean isPlain = ofRoot.get(Keys.LAYOUT, Root.Layout.PLAIN) == Root.Layout.PLAIN;
    Settings part =
        ofRoot.without(List.of(Keys.MATCH)).without(hasSandboxes || !isPlain ? List.of() : LIMITS);
    if (match.goesOn()) {
      part.parse(Keys.MATCH, match.rest(), ofRoot.origin(Keys.MATCH));
    }
    return part;
  }

  /**
   * A sweep of the whole {@code node} also collects deadlines and cgroups, and du's browser deletes
   * by hand. One root's partial-view allows those too, but its dry-run does not stop them.
   */
  private static boolean acceptsPartialView(List<Draft> roots, @Nullable Settings node) {
    return roots.stream().map(Draft::settings).allMatch(ConfigLoader::acceptsPartialView)
        && (node == null
            || acceptsPartialView(node)
            || roots.stream().anyMatch(root -> root.settings().isOn(Keys.PARTIAL_VIEW)));
  }

  private static boolean acceptsPartialView(Settings settings) {
    return settings.isOn(Keys.DRY_RUN) || settings.isOn(Keys.PARTIAL_VIEW);
  }

  private void checkPairs(Settings settings) {
    faults.addAll(Policies.conflicts(settings));
    gaps.addAll(Policies.gaps(settings));
  }

  private static String at(String origin) {
    return origin.equals(ARGUMENT) ? "" : origin + ": ";
  }

  private RefusedException refusal() {
    String more =
        faults.size() > MOST_FAULTS_SHOWN
            ? "\nand " + (faults.size() - MOST_FAULTS_SHOWN) + " more"
            : "";
    return new RefusedException(
        faults.stream().limit(MOST_FAULTS_SHOWN).collect(Collectors.joining("\n")) + more);
  }

  private BytePath defaultStateDirectory() {
    if (host.userId() == 0) {
      return BytePath.of("/var/lib/sandbox-gc");
    }
    BytePath xdg = environment.get("XDG_STATE_HOME");
    BytePath home = environment.getOrDefault("HOME", BytePath.of(System.getProperty("user.home")));
    return (xdg != null && xdg.isAbsolute()
            ? xdg
            : BytePath.ROOT.resolve(home).resolve(".local/state"))
        .resolve("sandbox-gc");
  }

  private @Nullable BytePath pathOf(ConfigFile.Section section) {
    faults.addAll(section.settings().faults());
    if (!section.settings().has(Keys.PATH)) {
      gaps.add(section.origin() + ": this table has no path");
    }
    return section.settings().get(Keys.PATH);
  }

  /** Notes it if the root is protected. */
  private RootPaths.Resolved resolve(BytePath root, String origin, RootPaths paths) {
    RootPaths.Resolved resolved = paths.resolve(root);
    if (resolved.objection() != null && !(purpose == Purpose.MEASURE && origin.equals(ARGUMENT))) {
      faults.add(at(origin) + resolved.objection());
    }
    return resolved;
  }

  private void checkOverlaps(List<Draft> drafts) {
    for (int later = 0; later < drafts.size(); later++) {
      Draft draft = drafts.get(later);
      for (Draft earlier : drafts.subList(0, later)) {
        boolean isSamePath = draft.path().equals(earlier.path());
        if (isSamePath
            && draft.settings().has(Keys.MATCH)
            && !draft.settings().isFromFile(Keys.MATCH)) {
          faults.add(
              draft.settings().origin(Keys.MATCH)
                  + ": several tables have the path "
                  + draft.path()
                  + ", and one match for all would put every sandbox under the first");
        } else if (isSamePath && isShadowed(draft.settings(), earlier.settings())) {
          faults.add(
              draft.origin()
                  + ": this table would never apply, since an earlier one for "
                  + draft.path()
                  + " names all that it does ("
                  + earlier.origin()
                  + ")");
        } else if (draft.path().startsWith(earlier.path())
            != earlier.path().startsWith(draft.path())) {
          faults.add(
              draft.origin()
                  + ": the root "
                  + draft.path()
                  + " overlaps "
                  + earlier.path()
                  + " ("
                  + earlier.origin()
                  + ")");
        }
      }
    }
  }

  private static boolean isShadowed(Settings later, Settings earlier) {
    List<String> first = patternsOf(earlier);
    boolean addsFiles = takesFiles(later) && !takesFiles(earlier);
    for (String one : patternsOf(later)) {
      // "*" names all but a leading dot, which a pattern may also spell by an escape or a choice.
      boolean isUnderStar = first.contains("*") && !one.matches("(?s)[.\\\\{\\[].*");
      boolean hasSeveralLevels = one.matches("(?s)[^{]+/[^/.].*");
      if (!(addsFiles ? isUnderStar && hasSeveralLevels : isUnderStar || first.contains(one))) {
        return false;
      }
    }
    return later.get(Keys.LAYOUT) == earlier.get(Keys.LAYOUT);
  }

  private static boolean takesFiles(Settings table) {
    return table.get(Keys.UNIT, Root.Unit.DIRECTORY) != Root.Unit.DIRECTORY;
  }

  private static List<String> patternsOf(Settings table) {
    List<String> given = table.texts(Keys.MATCH);
    return !given.isEmpty() ? given : takesFiles(table) ? List.of("*", ".*") : List.of("*");
  }

  private @Nullable CgroupRoot cgroupRoot(ConfigFile.Section section) {
    BytePath path = pathOf(section);
    Settings settings = section.settings();
    Key<Duration> time = settings.has(Keys.EMPTY_FOR) ? Keys.EMPTY_FOR : Keys.OLDER_THAN;
    if (!settings.has(time) || !settings.has(Keys.MATCH)) {
      gaps.add(section.origin() + ": a cgroup-root needs match and empty-for");
    }
    Duration emptyFor = settings.get(time);
    return path == null || emptyFor == null
        ? null
        : new CgroupRoot(path, settings.all(Keys.MATCH), settings.all(Keys.EXCLUDE), emptyFor);
  }
}
