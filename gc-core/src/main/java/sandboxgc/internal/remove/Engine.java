package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Collector;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.internal.watchdog.Workers;

/** The {@link Collector}, and the door through which sweeps and schedules remove. */
public final class Engine implements Collector {
  /** The most paths that one run takes. */
  public static final int MOST_PATHS = 1_000_000;

  private static final int MOST_REFUSALS_SHOWN = 20;

  /** A path as asked for: resolved, or with the verdict that it cannot be. */
  private record Asked(BytePath path, @Nullable Verdict unresolved) {}

  private final Host host;
  private final Watchdog watchdog;

  public Engine(Host host) {
    this.host = host;
    watchdog = new Watchdog(host);
  }

  public Watchdog watchdog() {
    return watchdog;
  }

  public Workers workers(Options options) {
    return watchdog.workers(options);
  }

  public Host host() {
    return host;
  }

  public ProtectedPaths protection(MountTable table, Options options) {
    return lookUpProtection(table, options).orRefuse();
  }

  private StepResult<ProtectedPaths> lookUpProtection(MountTable table, Options options) {
    return workers(options)
        .call(heartbeat -> new ProtectedPaths(host, table, options.protectedPaths(), heartbeat));
  }

  @Override
  public Report collect(Collection<BytePath> paths, Options options) {
    return collect(paths, options, Gate.OPEN);
  }

  /** Like {@link #collect(Collection, Options)}, with a gate. */
  public Report collect(Collection<BytePath> paths, Options options, Gate gate) {
    if (paths.size() > MOST_PATHS) {
      throw new RefusedException("more than " + MOST_PATHS + " paths; split the list");
    }
    MountTable table = host.mountTable();
    List<Asked> asked = resolve(paths, options);
    List<BytePath> doomed =
        asked.stream().filter(one -> one.unresolved() == null).map(Asked::path).toList();
    Map<BytePath, Result> results = new HashMap<>();
    StepResult<ProtectedPaths> protection = lookUpProtection(table, options);
    if (protection instanceof StepResult.Stopped<ProtectedPaths> stopped) {
      doomed.forEach(path -> results.put(path, stopped.obstacle().on(path)));
    } else {
      ProtectedPaths guard = protection.orRefuse();
      Iterator<Asked> inStep = asked.iterator();
      refuse(paths, given -> objection(inStep.next().path(), guard, gate));
      run(new Request(doomed, options, gate, Request.Mode.NAMED), table)
          .results()
          .forEach(result -> results.put(result.path(), result));
    }
    Map<BytePath, Result> inOrder = new LinkedHashMap<>();
    for (Asked one : asked) {
      inOrder.computeIfAbsent(
          one.path(),
          path ->
              results.containsKey(path)
                  ? results.get(path)
                  : requireNonNull(one.unresolved()).on(path));
    }
    return new Report(options.dryRun(), List.copyOf(inOrder.values()));
  }

  /** Removes paths that the caller has resolved and checked. */
  public Report run(Request request, MountTable table) {
    return new RemovalBatch(host, workers(request.options()), request, warnings()).run(table);
  }

  public Warnings warnings() {
    return watchdog.warnings();
  }

  /**
   * Resolves the paths' parents.
   *
   * @throws RefusedException if that fails, or a path is not well formed
   */
  public List<BytePath> resolveAll(List<BytePath> paths, Options options) {
    List<BytePath> resolved = new ArrayList<>(paths.size());
    for (Asked asked : resolve(paths, options)) {
      Verdict unresolved = asked.unresolved();
      if (unresolved != null) {
        throw new RefusedException(unresolved.detail());
      }
      resolved.add(asked.path());
    }
    return resolved;
  }

  private List<Asked> resolve(Collection<BytePath> paths, Options options) {
    refuse(paths, ProtectedPaths::objectionToSpelling);
    Resolver resolver = new Resolver(host.files());
    List<BytePath> absolute = paths.stream().map(resolver::absolute).toList();
    List<BytePath> parents = absolute.stream().map(BytePath::parent).distinct().toList();
    List<StepResult<Asked>> stepResults =
        workers(options)
            .map(parents, (parent, heartbeat) -> resolveParent(resolver, parent, heartbeat));
    Map<BytePath, Asked> resolved = new HashMap<>();
    for (int i = 0; i < parents.size(); i++) {
      BytePath parent = parents.get(i);
      resolved.put(parent, stepResults.get(i).orElse(obstacle -> new Asked(parent, obstacle)));
    }
    List<Asked> asked = new ArrayList<>(absolute.size());
    for (BytePath path : absolute) {
      Asked parent = requireNonNull(resolved.get(path.parent()));
      asked.add(
          new Asked(
              parent.path().equals(path.parent()) ? path : parent.path().resolve(path.name()),
              parent.unresolved()));
    }
    return asked;
  }

  private static Asked resolveParent(Resolver resolver, BytePath parent, Heartbeat heartbeat)
      throws SystemException {
    try {
      return new Asked(resolver.resolve(parent, heartbeat), null);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return new Asked(parent, Verdict.of(Outcome.ABSENT, failure.getMessage()));
      }
      throw failure;
    }
  }

  /** Returns why a resolved path is never removed, or null. */
  public static @Nullable String objection(BytePath path, ProtectedPaths protection, Gate gate) {
    String objection = protection.objection(path);
    return objection != null ? objection : gate.objection(path);
  }

  /** Throws {@link RefusedException}, with a line for each path that the rule objects to. */
  public static void refuse(Collection<BytePath> paths, Function<BytePath, @Nullable String> rule) {
    Map<BytePath, String> refusals = new LinkedHashMap<>();
    for (BytePath path : paths) {
      String objection = rule.apply(path);
      if (objection != null && refusals.size() < MOST_REFUSALS_SHOWN) {
        refusals.put(path, "refusing to remove '" + path + "': " + objection);
      }
    }
    if (!refusals.isEmpty()) {
      throw new RefusedException(refusals);
    }
  }
}
