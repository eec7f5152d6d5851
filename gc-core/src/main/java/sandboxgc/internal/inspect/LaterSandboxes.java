package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.decide.AgeRules;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.watchdog.StepResult;

/**
 * The sandboxes that were made in a directory after its deadline was set. That deadline waits until
 * they have expired.
 *
 * @param parents for the path of each such sandbox, the paths of those deadlines
 */
record LaterSandboxes(Map<BytePath, List<BytePath>> parents) {
  static LaterSandboxes among(Collection<Sandbox> sandboxes, Node node, Options options) {
    List<Tree> trees =
        sandboxes.stream()
            .filter(sandbox -> sandbox.isPresent() && sandbox.ownDeadline() == null)
            .map(Sandbox::first)
            .filter(tree -> !tree.deadlines().isEmpty())
            .toList();
    Iterator<StepResult<List<BytePath>>> found =
        node.watchdog()
            .workers(options)
            .map(trees, (tree, heartbeat) -> deadlinesSetBefore(tree, node, heartbeat))
            .iterator();
    Map<BytePath, List<BytePath>> parents = new HashMap<>();
    trees.forEach(tree -> parents.put(tree.path(), found.next().orElse(unknown -> List.of())));
    parents.values().removeIf(List::isEmpty);
    return new LaterSandboxes(parents);
  }

  private static List<BytePath> deadlinesSetBefore(Tree tree, Node node, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> earlier = new ArrayList<>();
    try (OpenTree open = OpenTree.open(node.files(), tree.path(), null, heartbeat)) {
      FileStatus top = open.ownFiles().status();
      for (Tree.Deadline each : tree.deadlines()) {
        DeadlineRow row = requireNonNull(node.ledgers().existing()).entries().get(each.path());
        if (top != null
            && row != null
            && each.place() == Tree.Deadline.Place.ABOVE
            && requireNonNullElse(top.born(), top.changed()).isAfter(row.scheduled())) {
          earlier.add(each.path());
        }
      }
    }
    return earlier;
  }

  boolean contains(Sandbox sandbox) {
    return parents.containsKey(sandbox.first().path());
  }

  /**
   * Returns until when each deadline waits, by its path; {@link Instant#MAX} for ever. The ages of
   * the later sandboxes must have been read.
   */
  Map<BytePath, Instant> waits(Collection<Sandbox> sandboxes, Goal goal) {
    Map<BytePath, Instant> waits = new HashMap<>();
    for (Sandbox sandbox : sandboxes) {
      if (contains(sandbox) && sandbox.changed() != null) {
        Instant expiry =
            requireNonNullElse(new AgeRules(goal, sandbox, Demand.EXPIRY).expiry(), Instant.MAX);
        requireNonNull(parents.get(sandbox.first().path()))
            .forEach(parent -> waits.merge(parent, expiry, Times::latest));
      }
    }
    return waits;
  }
}
