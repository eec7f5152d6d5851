package sandboxgc.internal.observe;

import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.KubeletMounts;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.layout.Orphans;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.roots.RecordedRoot;
import sandboxgc.internal.roots.RootRecords;
import sandboxgc.internal.roots.Roots;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * What a service was told to keep. Each run looks the paths up anew, since links and mounts change.
 *
 * @param protectedPaths are refused with their ancestors, as the roots and the state directory are
 * @param configured the roots of its own configuration file; those of other files count too
 */
public record KeepSettings(
    Watchdog watchdog,
    LedgerStore ledgers,
    InstantSource clock,
    Orphans orphans,
    List<ManagedRoot> roots,
    List<ManagedRoot> unsweptRoots,
    List<BytePath> protectedPaths,
    @Nullable Predicate<BytePath> veto,
    RootRecords.OfConfig configured) {
  /**
   * A share that none of a run's trees is on may be hung, and must not hold the run up for long.
   */
  private static final Duration PATIENCE_WITH_OTHER_SHARES = Duration.ofSeconds(1);

  /** Returns the options for a look at a share that none of a run's trees is on. */
  public static Options forOtherShares(Options options) {
    return options.timeout().compareTo(PATIENCE_WITH_OTHER_SHARES) < 0
        ? options
        : options.toBuilder().timeout(PATIENCE_WITH_OTHER_SHARES).build();
  }

  /** Returns these settings for a sweep of roots, which may be among them or further ones. */
  public KeepSettings sweeping(List<ManagedRoot> swept) {
    // An equal path can come with another policy, so roots are told apart by identity.
    Set<Root> given = swept.stream().map(ManagedRoot::given).collect(Collectors.toSet());
    List<ManagedRoot> all = new ArrayList<>(swept);
    roots.stream().filter(other -> !given.contains(other.given())).forEach(all::add);
    return new KeepSettings(
        watchdog, ledgers, clock, orphans, all, unsweptRoots, protectedPaths, veto, configured);
  }

  /**
   * Returns whether a root is in a dry run by its own setting. The flag {@code --dry-run} sets the
   * option of every root, but not what the file records.
   */
  public boolean isOnTrial(ManagedRoot root) {
    Options own = root.given().options();
    return own != null
        && own.dryRun()
        && configured.roots().stream()
            .filter(table -> table.path().equals(root.given().path()))
            .skip(root.earlierTables().count())
            .limit(1)
            .allMatch(RecordedRoot::isDryRun);
  }

  /** Returns whether a root is one of ours, and not just recorded or recognised. */
  boolean has(ManagedRoot root) {
    return Stream.concat(roots.stream(), unsweptRoots.stream())
        .anyMatch(own -> own.given().equals(root.given()));
  }

  public Markers markers() {
    return new Markers(watchdog.host(), ledgers.directory());
  }

  /** Looks up all that the keep rules need, for a run on trees in these resolved directories. */
  public StepResult<KeepSources> lookUp(Collection<BytePath> directories, Options options) {
    MountTable table = watchdog.host().mountTable();
    return watchdog
        .workers(options)
        .call(heartbeat -> lookUp(table, directories, options, heartbeat));
  }

  /** A path that is kept, and the layout if it is a root. */
  private record Place(BytePath given, BytePath path, @Nullable Layout layout) {}

  private KeepSources lookUp(
      MountTable table, Collection<BytePath> directories, Options options, Heartbeat heartbeat)
      throws SystemException {
    Host host = watchdog.host();
    Resolver resolver = new Resolver(host.files());
    List<Place> places = new ArrayList<>();
    Map<Integer, String> shares = new LinkedHashMap<>();
    OtherCollectors others = otherCollectors(options, heartbeat);
    List<ManagedRoot> allRoots = new ArrayList<>(roots);
    allRoots.addAll(unsweptRoots);
    allRoots.addAll(others.recordedRoots());
    for (Place given : givenPlaces(allRoots, options)) {
      Place place =
          new Place(
              given.path(),
              resolver.resolveLocally(resolver.absolute(given.path()), table, heartbeat),
              given.layout());
      for (BytePath at = place.path(); !at.equals(BytePath.ROOT); at = at.parent()) {
        if (table.visibleAt(at).row().mayHang()) {
          shares.putIfAbsent(places.size(), table.shownAt(at).device());
        }
      }
      boolean done =
          shares.containsKey(places.size())
              || place.layout() == null
              || place.layout().landmark() == null;
      places.add(done ? place : locate(place, resolver, heartbeat));
    }
    boolean concerned =
        !shares.isEmpty()
            && directories.stream()
                .anyMatch(directory -> shares.containsValue(table.shownAt(directory).device()));
    Options onShares = concerned ? options : forOtherShares(options);
    Map<String, Verdict> unplaced =
        shares.isEmpty()
            ? Map.of()
            : heartbeat.excused(() -> locateOnShares(places, shares, onShares));

    List<BytePath> guarded = new ArrayList<>();
    List<ManagedRoot> placed = new ArrayList<>();
    for (Place place : places) {
      guarded.addAll(List.of(place.given(), place.path()));
      if (place.layout() != null) {
        placed.add(allRoots.get(placed.size()).at(place.path(), place.layout()));
      }
    }
    return sources(
        table,
        new ProtectedPaths(host, table, guarded, heartbeat),
        unplaced,
        new Roots(placed, table),
        others,
        options);
  }

  /** Returns sources with the same places, which have forgotten all that a run has read. */
  KeepSources forAnotherRun(KeepSources found, Options options) {
    return sources(
        found.table(),
        found.protectedPaths(),
        found.unplaced(),
        found.roots(),
        found.others(),
        options);
  }

  private KeepSources sources(
      MountTable table,
      ProtectedPaths guarded,
      Map<String, Verdict> unplaced,
      Roots placed,
      OtherCollectors others,
      Options options) {
    Host host = watchdog.host();
    BindAliases views = new BindAliases(table);
    return new KeepSources(
        host,
        table,
        views,
        guarded,
        unplaced,
        placed,
        markers(),
        new Pins(ledgers, clock, host.files(), table, views, null),
        new Deadlines(ledgers, views, null),
        others,
        veto,
        new LiveLists(host, table, System::nanoTime),
        new ConcurrentHashMap<>(),
        orphans,
        new KubeletMounts(host.files(), table),
        Set.of(),
        options.force(),
        options.asOwner());
  }

  private OtherCollectors otherCollectors(Options options, Heartbeat heartbeat)
      throws SystemException {
    BytePath state = ledgers.directory();
    if (state == null) {
      return OtherCollectors.withoutRecords(ledgers);
    }
    heartbeat.inside("look into", state);
    refuseBrokenLink(state.resolve("ledger.db"));
    return OtherCollectors.withRecords(
        ledgers, RootRecords.in(state, watchdog.host()), configured, options);
  }

  /** Such a link is no sign that there are no pins: its target may only be unmounted. */
  private void refuseBrokenLink(BytePath ledger) {
    HostFiles files = watchdog.host().files();
    try {
      BytePath at = files.nearestExisting(ledger);
      if (files.isBrokenLink(at)) {
        throw new RefusedException(
            "cannot read the pins and deadlines: "
                + at
                + " is a link to nothing; mend or delete it");
      }
    } catch (SystemException unreadable) {
      // Those who read the directory's files decide what that means.
    }
  }

  private List<Place> givenPlaces(List<ManagedRoot> allRoots, Options options) {
    Set<BytePath> paths = new LinkedHashSet<>(options.protectedPaths());
    paths.addAll(protectedPaths);
    allRoots.forEach(root -> paths.addAll(root.options().protectedPaths()));
    BytePath state = ledgers.directory();
    if (state != null) {
      paths.addAll(
          List.of(
              state,
              state.resolve("ledger.db"),
              state.resolve("ledger.lock"),
              state.resolve("orphans"),
              state.resolve("roots")));
    }
    List<Place> places = new ArrayList<>();
    for (BytePath path : paths) {
      places.add(new Place(path, path, null));
    }
    for (ManagedRoot root : allRoots) {
      places.add(new Place(root.given().path(), root.path(), root.layout()));
    }
    return places;
  }

  /**
   * Locates the places whose way leads through a mount that may hang. Returns the filesystems that
   * did not answer.
   */
  private Map<String, Verdict> locateOnShares(
      List<Place> places, Map<Integer, String> shares, Options options) {
    Resolver resolver = new Resolver(watchdog.host().files());
    List<Integer> indexes = List.copyOf(shares.keySet());
    List<StepResult<Place>> results =
        watchdog
            .workers(options)
            .map(
                indexes.stream().map(places::get).toList(),
                (place, heartbeat) -> locate(place, resolver, heartbeat));
    Map<String, Verdict> unplaced = new HashMap<>();
    for (int i = 0; i < indexes.size(); i++) {
      int index = indexes.get(i);
      if (results.get(i) instanceof StepResult.Stopped<Place> stopped) {
        unplaced.put(
            shares.get(index),
            stopped
                .verdict()
                .about("cannot tell whether it belongs to " + places.get(index).given()));
      } else {
        places.set(index, results.get(i).orRefuse());
      }
    }
    return unplaced;
  }

  /** A path that can never be followed stays as it is: it leads nowhere that needs protection. */
  private Place locate(Place place, Resolver resolver, Heartbeat heartbeat) throws SystemException {
    try {
      BytePath path = resolver.resolve(resolver.absolute(place.given()), heartbeat);
      Layout layout = place.layout();
      return new Place(
          place.given(),
          path,
          layout == null ? null : layout.fittedTo(watchdog.host(), path, heartbeat));
    } catch (SystemException failure) {
      if (failure.errno().isDenied()
          || failure.errno().isMissing()
          || failure.errno() == Errno.ELOOP) {
        return place;
      }
      throw failure;
    }
  }
}
