package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.function.Predicate;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;

/**
 * Gives the cgroups of deadlines, each with the right to kill or without. A job may have several
 * directories with a deadline each, and is not killed while one of them has to stay.
 *
 * @param hasCome whether it is time for the kill of a deadline
 */
record ScheduledCgroups(Node node, KeepRules keepRules, Predicate<Entry> hasCome, Options options) {
  /** Returns the cgroup of a deadline on or in this tree, if it has one. */
  List<BoundCgroup> of(Entry entry, OpenTree tree, Heartbeat heartbeat) throws SystemException {
    CgroupBinding cgroup = entry.cgroup();
    if (cgroup == null) {
      return List.of();
    }
    BoundCgroup spared = node.cgroups().boundToDeadline(cgroup.withoutKill(), options);
    boolean kills =
        cgroup.kill() && hasCome.test(entry) && !isHeldBack(entry, cgroup, spared, tree, heartbeat);
    return List.of(kills ? node.cgroups().boundToDeadline(cgroup, options) : spared);
  }

  private boolean isHeldBack(
      Entry entry, CgroupBinding cgroup, BoundCgroup spared, OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    if (spared.life(heartbeat) == null) {
      return false;
    }
    KeepSources sources = keepRules.sources();
    KeepRules ofOthers =
        new KeepRules(sources, KeepRules.Trigger.DEADLINE, keepRules.dryRun(), hasCome);
    List<BytePath> judged = sources.views().pathsOf(tree.path());
    for (Entry other : requireNonNull(node.ledgers().existing()).entries().naming(cgroup)) {
      // Its own row is read anew, since the unscheduling of another may have taken its kill.
      if (other.id() == entry.id()
          ? !requireNonNull(other.cgroup()).kill()
          : !hasCome.test(other)) {
        return true;
      }
      if (judged.stream().noneMatch(other.path()::startsWith)) {
        try (OpenTree open = sources.open(other.path(), heartbeat)) {
          if (ofOthers.check(open, heartbeat) != null) {
            return true;
          }
        }
      }
    }
    return false;
  }
}
