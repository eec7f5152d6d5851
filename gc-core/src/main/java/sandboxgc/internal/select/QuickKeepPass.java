package sandboxgc.internal.select;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * Settles, many siblings at a time, the sandboxes that their top directory alone keeps. On most
 * sweeps that is nearly all of them. What is doomed, mounted, failing or slow is left for an
 * inspection of its own.
 */
record QuickKeepPass(HostFiles files, Judge judge) {
  private static final int MOST_AT_A_TIME = 500;

  /** Judges an open directory without walking it. */
  @FunctionalInterface
  interface Judge {
    Finding top(OpenTree tree, Heartbeat heartbeat) throws SystemException;
  }

  /** Returns a finding or null for each path, in their order. */
  List<@Nullable Finding> at(List<BytePath> paths, Workers workers) {
    List<List<BytePath>> groups = new ArrayList<>();
    int from = 0;
    while (from < paths.size()) {
      BytePath parent = paths.get(from).parent();
      int to = from + 1;
      while (to < paths.size()
          && to - from < MOST_AT_A_TIME
          && paths.get(to).parent().equals(parent)) {
        to++;
      }
      groups.add(paths.subList(from, to));
      from = to;
    }
    // This work never waits, so more workers than cores would only get in each other's way.
    List<StepResult<List<@Nullable Finding>>> stepResults =
        workers.map(groups, this::atSiblings, Runtime.getRuntime().availableProcessors(), () -> {});
    List<@Nullable Finding> findings = new ArrayList<>(paths.size());
    for (int i = 0; i < groups.size(); i++) {
      int size = groups.get(i).size();
      findings.addAll(stepResults.get(i).orElse(obstacle -> Collections.nCopies(size, null)));
    }
    return findings;
  }

  private List<@Nullable Finding> atSiblings(List<BytePath> siblings, Heartbeat heartbeat)
      throws SystemException {
    List<@Nullable Finding> findings = new ArrayList<>(siblings.size());
    heartbeat.inside("look into", siblings.get(0).parent());
    try (Directory parent = files.open(siblings.get(0).parent())) {
      for (BytePath path : siblings) {
        heartbeat.beat();
        findings.add(kept(parent, path, heartbeat));
      }
    }
    return findings;
  }

  private @Nullable Finding kept(Directory parent, BytePath path, Heartbeat heartbeat) {
    try (OpenTree tree = OpenTree.in(parent, path)) {
      Finding finding = tree.isMountPoint() ? null : judge.top(tree, heartbeat);
      return finding != null && finding.verdict().outcome() == Outcome.KEPT ? finding : null;
    } catch (SystemException metAgainAndReported) {
      return null;
    }
  }
}
