package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.policy.AgeRules.Motive;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.select.Inspector.Depth;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** Judges and measures what a sweep has found, side by side, before any of it is proposed. */
record FirstPass(
    Sweep sweep, ManagedRoot root, KeepSources snapshot, Discovery discovery, Workers workers) {
  /** Judges all of them by age. */
  List<Finding> byAge() {
    List<BytePath> paths = List.copyOf(discovery.found().keySet());
    if (sweep.scope().exactAges()) {
      return preview(paths, Motive.AGE, Depth.WHOLE);
    }
    List<Finding> findings = new ArrayList<>(paths.size());
    List<BytePath> walkedNow = new ArrayList<>();
    List<BytePath> walkedLater = new ArrayList<>();
    List<@Nullable Finding> kept = keptByTheirTops(paths);
    for (int i = 0; i < paths.size(); i++) {
      BytePath path = paths.get(i);
      Finding finding = kept.get(i);
      if (finding != null && !sweep.groups().isMember(path)) {
        findings.add(finding);
      } else {
        (isWalkedOnlyInItsTurn(path) ? walkedLater : walkedNow).add(path);
      }
    }
    findings.addAll(preview(walkedNow, Motive.AGE, Depth.UNTIL_KEPT));
    findings.addAll(preview(walkedLater, Motive.AGE, Depth.TOP));
    return findings;
  }

  /**
   * Returns whether a tree whose top is old is proposed without a walk. Each is walked just before
   * it goes, so an earlier walk is needed only where its age bears on something else: on the order,
   * on a companion, on whether a live list is asked for, or on mounts.
   */
  boolean isWalkedOnlyInItsTurn(BytePath path) {
    return !sweep.scope().exactAges()
        && root.policy().maxRemovals() == null
        && root.options().rate() == 0
        && root.given().grace() == null
        && root.given().liveCommand() == null
        && root.given().kubeNode() == null
        && !sweep.groups().isMember(path)
        && snapshot.table().mountPointsIn(path).isEmpty();
  }

  /** Returns a finding or null for each path. */
  private List<@Nullable Finding> keptByTheirTops(List<BytePath> paths) {
    if (snapshot.table().visibleAt(root.path()).row().mayHang()) {
      // The quick pass would make its round trips one after the other.
      return Collections.nCopies(paths.size(), null);
    }
    KeepRules keepRules = sweep.keepRules(snapshot, Motive.AGE);
    QuickKeepPass pass =
        new QuickKeepPass(
            sweep.node().files(),
            (tree, heartbeat) ->
                sweep
                    .inspector()
                    .preview(tree, kindOf(tree), keepRules, Motive.AGE, Depth.TOP, heartbeat));
    return pass.at(paths, workers);
  }

  /** Returns a finding for each path. A group of companions shares the verdict that keeps one. */
  List<Finding> preview(List<BytePath> paths, Motive motive, Depth depth) {
    KeepRules keepRules = sweep.keepRules(snapshot, motive);
    WholeWalks walks = sweep.scope().walks();
    List<StepResult<Finding>> looks =
        workers.inspect(
            paths,
            (path, heartbeat) -> {
              try (OpenTree tree = snapshot.open(path, heartbeat)) {
                return sweep
                    .inspector()
                    .preview(tree, kindOf(tree), keepRules, motive, depth, heartbeat);
              }
            },
            walks != null && depth == Depth.WHOLE
                ? walks.reporter(root.options().progress(), paths.size())
                : () -> {});
    List<Finding> inspected = new ArrayList<>(paths.size());
    for (int i = 0; i < paths.size(); i++) {
      BytePath path = paths.get(i);
      inspected.add(
          looks
              .get(i)
              .orElse(failure -> new Finding(path, null, snapshot.withAdvice(path, failure))));
    }
    return sweep.groups().share(inspected);
  }

  private Facts.Kind kindOf(OpenTree tree) {
    return requireNonNull(discovery.found().get(tree.path()));
  }

  /** Returns the bytes of each tree, or 0 for one that cannot be measured. */
  List<Long> sizesOf(List<BytePath> paths) {
    return workers.map(paths, this::sizeOf).stream()
        .map(size -> size.orElse(failure -> 0L))
        .toList();
  }

  private long sizeOf(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = snapshot.open(path, heartbeat)) {
      WholeWalks walks = sweep.scope().walks();
      return walks == null
          ? TreeSize.of(tree, heartbeat).bytes()
          : FileTally.sum(List.of(walks.measure(tree, file -> true, heartbeat))).bytes().get(0);
    }
  }
}
