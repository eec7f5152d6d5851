package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Paths as somebody gave them, each with its parents resolved or with the verdict that they cannot
 * be.
 */
public final class NamedPaths {
  /** The most paths that one run takes. */
  public static final int MOST_PATHS = 1_000_000;

  private record Named(BytePath path, @Nullable Verdict unresolved) {}

  private final Node node;
  private final Collection<BytePath> given;
  private final Options options;
  private final List<Named> named;
  private final Set<BytePath> parents = new HashSet<>();

  /** Throws as {@link #refuseIllFormed} does. */
  public NamedPaths(Node node, Collection<BytePath> given, Options options) {
    refuseIllFormed(given);
    this.node = node;
    this.given = given;
    this.options = options;
    named = resolve();
  }

  /** Throws {@link RefusedException} if a path is not well formed, or there are too many. */
  public static void refuseIllFormed(Collection<BytePath> given) {
    if (given.size() > MOST_PATHS) {
      throw new RefusedException("more than " + MOST_PATHS + " paths; split the list");
    }
    KeepSources.refuse(given, ProtectedPaths::objectionToSpelling);
  }

  private List<Named> resolve() {
    Resolver resolver = new Resolver(node.files());
    List<BytePath> absolute = given.stream().map(resolver::absolute).toList();
    List<BytePath> written = absolute.stream().map(BytePath::parent).distinct().toList();
    List<StepResult<Named>> results =
        node.watchdog()
            .workers(options)
            .map(written, (parent, heartbeat) -> resolveParent(resolver, parent, heartbeat));
    Map<BytePath, Named> resolved = new HashMap<>();
    for (int i = 0; i < written.size(); i++) {
      BytePath parent = written.get(i);
      Named result = results.get(i).orElse(failure -> new Named(parent, failure));
      resolved.put(parent, result);
      if (result.unresolved() == null) {
        parents.add(result.path());
      }
    }
    List<Named> all = new ArrayList<>(absolute.size());
    for (BytePath path : absolute) {
      Named parent = requireNonNull(resolved.get(path.parent()));
      all.add(
          new Named(
              parent.path().equals(path.parent()) ? path : parent.path().resolve(path.name()),
              parent.unresolved()));
    }
    return all;
  }

  private static Named resolveParent(Resolver resolver, BytePath parent, Heartbeat heartbeat)
      throws SystemException {
    try {
      return new Named(resolver.resolve(parent, heartbeat), null);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return new Named(parent, Verdict.of(Outcome.ABSENT, failure.getMessage()));
      }
      throw failure;
    }
  }

  /** Returns the resolved paths. Throws {@link RefusedException} if one cannot be resolved. */
  public List<BytePath> resolved() {
    for (Named one : named) {
      if (one.unresolved() != null) {
        throw new RefusedException(one.unresolved().detail());
      }
    }
    return named.stream().map(Named::path).toList();
  }

  /**
   * Surveys the trees, and has a function give the row of each. Returns the rows in the order
   * given.
   *
   * @throws RefusedException if a path is protected
   */
  public Report report(Request request, Function<PathSurvey, Map<BytePath, Result>> rowsOf) {
    List<BytePath> paths =
        named.stream().filter(one -> one.unresolved() == null).map(Named::path).toList();
    Map<BytePath, Result> results = new HashMap<>();
    StepResult<KeepSources> lookedUp = node.keep().lookUp(parents, options);
    if (lookedUp instanceof StepResult.Stopped<KeepSources> stopped) {
      paths.forEach(path -> results.put(path, stopped.verdict().on(path)));
    } else {
      KeepSources sources = lookedUp.orRefuse();
      // A path that cannot be looked at now fails in its turn.
      Map<BytePath, BytePath> oneOfEachParent = new HashMap<>();
      paths.forEach(path -> oneOfEachParent.put(path.parent(), path));
      node.watchdog()
          .workers(options)
          .map(
              List.copyOf(oneOfEachParent.values()),
              (path, heartbeat) -> {
                sources.recognise(path, heartbeat);
                return path;
              });
      Iterator<Named> inStep = named.iterator();
      KeepSources.refuse(
          request.goal().kind() == Goal.Kind.UNMOUNT ? "unmount" : "remove",
          given,
          asWritten -> sources.objection(inStep.next().path()));
      results.putAll(rowsOf.apply(new PathSurvey(node, sources, request, paths, Set.of(), null)));
    }
    Map<BytePath, Result> inOrder = new LinkedHashMap<>();
    for (Named one : named) {
      inOrder.computeIfAbsent(
          one.path(),
          path ->
              results.containsKey(path)
                  ? results.get(path)
                  : requireNonNull(one.unresolved()).on(path));
    }
    return new Report(options.dryRun(), List.copyOf(inOrder.values()));
  }
}
