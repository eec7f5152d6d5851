package sandboxgc.internal.observe;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Links;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** Finds out whether roots can be swept. Thread-safe. */
public record RootCheck(Node node) {
  private static final int MOST_CHECKS_AT_ONCE = 16;

  /**
   * A root whose path has been resolved and checked.
   *
   * @param root with its path resolved, if that worked
   * @param fault why it cannot be swept now: it is missing, hung or unlike its layout
   * @param refusal why it must never be swept as it is configured
   */
  public record Checked(
      ManagedRoot root, @Nullable Verdict fault, @Nullable String refusal, List<String> warnings) {
    /** Returns why it is not swept, or null. */
    public @Nullable String problem() {
      return fault != null ? fault.detail() : refusal;
    }

    public Checked dryRun() {
      return new Checked(root.with(how -> how.dryRun(true)), fault, refusal, warnings);
    }

    public Checked countingBytes(boolean counts) {
      return new Checked(root.with(how -> how.countBytes(counts)), fault, refusal, warnings);
    }
  }

  public List<Checked> check(List<ManagedRoot> roots) {
    if (roots.isEmpty()) {
      return List.of();
    }
    StepResult<KeepSources> sources = node.lookUp(List.of(), List.of(), withLongestTimeout(roots));
    Iterator<StepResult<Checked>> results =
        atOnce(roots, (root, heartbeat) -> check(root, sources.orRefuse(), heartbeat)).iterator();
    return roots.stream()
        .map(root -> results.next().orElse(failure -> new Checked(root, failure, null, List.of())))
        .toList();
  }

  /** Makes a step on all the roots at once, so that several hung ones cost one timeout. */
  <R> List<StepResult<R>> atOnce(List<ManagedRoot> roots, Workers.Step<ManagedRoot, R> step) {
    if (roots.isEmpty()) {
      return List.of();
    }
    Options options =
        withLongestTimeout(roots).toBuilder()
            .threads(Math.min(roots.size(), MOST_CHECKS_AT_ONCE))
            .build();
    return node.watchdog().workers(options).allAtOnce().map(roots, step);
  }

  private static Options withLongestTimeout(List<ManagedRoot> roots) {
    return roots.stream()
        .map(ManagedRoot::options)
        .max(Comparator.comparing(Options::timeout))
        .orElseThrow();
  }

  private Checked check(ManagedRoot given, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    Resolver resolver = new Resolver(node.files());
    BytePath path = resolver.resolve(resolver.absolute(given.path()), heartbeat);
    Map<BytePath, Integer> links =
        usersLinks(resolver.absolute(given.path()), path, sources.host(), any -> true);
    String objection = misleading(links, path, sources.host(), heartbeat);
    objection = objection != null ? objection : sources.protectedPaths().objectionToRoot(path);
    String neverOurs = sources.objectionOfLayout(path);
    if (objection != null || neverOurs != null) {
      String why = objection != null ? objection : path + ": " + neverOurs;
      ManagedRoot root = given.at(path, given.layout());
      return refused(root, why, !links.isEmpty());
    }
    LayoutCheck check = LayoutCheck.of(sources.host(), given.layout(), path, heartbeat);
    if (check.refusal() != null) {
      return refused(given.at(path, check.layout()), check.refusal(), !links.isEmpty());
    }
    List<String> warnings = new ArrayList<>(check.warnings());
    if (given.policy().ageBy() == Root.AgeBy.ACCESS
        && sources.table().visibleAt(path).row().noAccessTimes()) {
      warnings.add(path + " is mounted with noatime, so age-by access does not see reads");
    }
    return new Checked(given.at(path, check.layout()), check.fault(), null, warnings);
  }

  /** A refusal ends the whole sweep, so behind a user's link it is only a fault of that root. */
  private static Checked refused(ManagedRoot root, String why, boolean isBehindUsersLink) {
    return isBehindUsersLink
        ? new Checked(root, Verdict.failed(Reason.PERMISSION, why), null, List.of())
        : new Checked(root, null, why, List.of());
  }

  /**
   * Returns the links of other users on the way to a root, each with its owner. Only root has to
   * mind them.
   */
  public static Map<BytePath, Integer> usersLinks(
      BytePath written, BytePath resolved, Host host, Predicate<BytePath> mayLook)
      throws SystemException {
    return written.equals(resolved) || host.userId() != 0
        ? Map.of()
        : Links.ofOtherUsers(written, host, mayLook);
  }

  /** A user's link may lead to that user's directory. Otherwise it could have root sweep any. */
  public static @Nullable String misleading(
      Map<BytePath, Integer> links, BytePath resolved, Host host, Heartbeat heartbeat)
      throws SystemException {
    if (links.isEmpty()) {
      return null;
    }
    heartbeat.inside("look up", resolved);
    FileStatus target = host.files().statusIfPresent(resolved);
    if (target == null) {
      return links.keySet().iterator().next() + " leads to " + resolved + ", which does not exist";
    }
    return links.entrySet().stream()
        .filter(link -> link.getValue() != target.owner())
        .findFirst()
        .map(
            link ->
                link.getKey()
                    + " is the link of a user who does not own "
                    + resolved
                    + "; write that path instead, or give the link to root")
        .orElse(null);
  }
}
