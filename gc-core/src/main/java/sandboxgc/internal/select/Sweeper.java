package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SetAside;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.watchdog.StepResult;

/** Checks and sweeps roots. Thread-safe. */
public record Sweeper(Node node) {
  private static final int MOST_CHECKS_AT_ONCE = 16;

  /**
   * How much of a root a sweep concerns.
   *
   * @param only if set, other sandboxes are looked at only where the policy compares them
   * @param walks for a dry run; if set, every tree is walked to its end, and noted there
   * @param confirmed if set, nothing goes that this plan does not doom
   * @param identities if set, they note or check each doomed tree
   */
  public record Scope(
      @Nullable BytePath only,
      @Nullable WholeWalks walks,
      @Nullable Map<BytePath, Result> confirmed,
      @Nullable TreeIdentities identities) {
    public static final Scope ALL = new Scope(null, null, null);

    public Scope(
        @Nullable BytePath only,
        @Nullable WholeWalks walks,
        @Nullable Map<BytePath, Result> confirmed) {
      this(only, walks, confirmed, null);
    }

    boolean exactAges() {
      return walks != null;
    }
  }

  /**
   * A root that has been looked at.
   *
   * @param root with its path resolved, if that worked
   * @param fault why it cannot be swept now: it is missing, hung or unlike its layout
   * @param refusal why it must never be swept as it is configured
   */
  public record Checked(
      ManagedRoot root, @Nullable Verdict fault, @Nullable String refusal, List<String> warnings) {
    public Checked dryRun() {
      return new Checked(root.with(how -> how.dryRun(true)), fault, refusal, warnings);
    }

    public Checked countingBytes(boolean counts) {
      return new Checked(root.with(how -> how.countBytes(counts)), fault, refusal, warnings);
    }
  }

  /** Looks at all the roots at once, so that several hung ones cost one timeout. */
  public List<Checked> check(List<ManagedRoot> roots) {
    if (roots.isEmpty()) {
      return List.of();
    }
    Options longestTimeout =
        roots.stream()
            .map(ManagedRoot::options)
            .max(Comparator.comparing(Options::timeout))
            .orElseThrow();
    StepResult<KeepSources> sources = node.keep().lookUp(List.of(), longestTimeout);
    List<StepResult<Checked>> results =
        node.watchdog()
            .workers(
                longestTimeout.toBuilder()
                    .threads(Math.min(roots.size(), MOST_CHECKS_AT_ONCE))
                    .build())
            .allAtOnce()
            .map(roots, (root, heartbeat) -> check(root, sources.orRefuse(), heartbeat));
    List<Checked> checked = new ArrayList<>();
    for (int i = 0; i < roots.size(); i++) {
      ManagedRoot root = roots.get(i);
      checked.add(results.get(i).orElse(failure -> new Checked(root, failure, null, List.of())));
    }
    return checked;
  }

  private Checked check(ManagedRoot given, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    Resolver resolver = new Resolver(node.files());
    BytePath path = resolver.resolve(resolver.absolute(given.path()), heartbeat);
    String refusal =
        new ProtectedPaths(sources.host(), sources.table(), List.of(), heartbeat)
            .objectionToRoot(path);
    String neverOurs = sources.objectionOfLayout(path);
    if (refusal != null || neverOurs != null) {
      return new Checked(
          given.at(path, given.layout()),
          null,
          refusal != null ? refusal : path + ": " + neverOurs,
          List.of());
    }
    LayoutCheck check = LayoutCheck.of(sources.host(), given.layout(), path, heartbeat);
    List<String> warnings = new ArrayList<>(check.warnings());
    if (given.policy().ageBy() == Root.AgeBy.ACCESS
        && sources.table().visibleAt(path).row().noAccessTimes()) {
      warnings.add(path + " is mounted with noatime, so age-by access does not see reads");
    }
    return new Checked(given.at(path, check.layout()), check.fault(), check.refusal(), warnings);
  }

  /** Lists what is set aside in a root. One that cannot be listed costs a warning. */
  public List<SetAside> findSetAside(Checked checked) {
    ManagedRoot root = checked.root();
    return node
        .watchdog()
        .workers(root.options())
        .call(
            heartbeat ->
                new Discovery(node.watchdog().host(), root, root.path(), heartbeat).found())
        .orElse(
            failure -> {
              node.watchdog().warnings().warn(failure.detail());
              return Map.of();
            })
        .entrySet()
        .stream()
        .filter(found -> found.getValue() == Facts.Kind.SET_ASIDE)
        .map(found -> AsideDirectory.describe(found.getKey(), root.graceAt(found.getKey())))
        .toList();
  }

  /** Sweeps a root. One that cannot be swept gives a report with a problem. */
  public RootSweep sweep(Checked checked, Scope scope) {
    return sweep(checked, scope, rows -> {});
  }

  /** The same, where {@code early} hears the rows of trees that are gone while it goes on. */
  public RootSweep sweep(Checked checked, Scope scope, Consumer<List<Result>> early) {
    ManagedRoot root = checked.root();
    Verdict fault = checked.fault();
    String refusal = checked.refusal();
    if (fault != null || refusal != null) {
      return RootSweep.failed(root, fault != null ? fault.detail() : requireNonNull(refusal));
    }
    long start = System.nanoTime();
    try (RootLock lock = new RootLock(node.watchdog(), root)) {
      Verdict stopped = lock.await();
      StepResult<KeepSources> sources =
          stopped != null
              ? new StepResult.Stopped<>(stopped)
              : node.keep().sweeping(root).lookUp(List.of(root.path()), root.options());
      if (sources instanceof StepResult.Stopped<KeepSources> failure) {
        return RootSweep.failed(root, failure.verdict().detail());
      }
      // A ledger that cannot be read ends the whole call: its deadlines are unknown.
      KeepSources snapshot = sources.orRefuse().snapshotBelow(root.path());
      Sweep sweep;
      try {
        sweep = new Sweep(node, root, scope, snapshot, early);
      } catch (RefusedException unreadable) {
        return RootSweep.failed(root, unreadable.getMessage());
      }
      return sweep.run(start, checked.warnings());
    }
  }
}
