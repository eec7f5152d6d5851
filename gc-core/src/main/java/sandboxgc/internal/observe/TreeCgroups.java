package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.PinTable;
import sandboxgc.internal.model.Setback;

/**
 * Finds the cgroups that go before a tree, each with the right to kill or without. A job may have
 * several directories with a deadline each, and is not killed while one of them has to stay.
 */
public record TreeCgroups(
    Observer observer, Request request, KeepSources sources, Options options, Heartbeat heartbeat) {

  /**
   * A cgroup of a tree.
   *
   * @param path the tree, or the scheduled directory in it, whose row gets the final usage
   * @param isReaped false if it is only a sign of life
   */
  public record Bound(BytePath path, BoundCgroup cgroup, boolean isReaped) {}

  /** Returns them innermost first, because cgroups often nest as their sandboxes do. */
  List<Bound> of(OpenTree tree, boolean isAbsent, boolean mayReap) throws SystemException, Setback {
    if (request.goal().isByHand()) {
      return byHand(tree, mayReap);
    }
    Deadlines.Related bearing = isAbsent ? Deadlines.Related.NONE : sources.deadlines().on(tree);
    List<Bound> bound = new ArrayList<>(0);
    for (Deadlines.Inner inner : bearing.inside()) {
      BytePath path = tree.path().resolve(inner.relative());
      if (inner.entry().cgroup() != null && !isCollectedAlone(inner.entry())) {
        bound.add(
            0,
            bind(
                path, inner.entry(), tree, mayReap && (tree.top() != null || tree.isMountPoint())));
      }
    }
    DeadlineRow chosen = request.due().entries().get(tree.path());
    for (DeadlineRow entry :
        bearing.own().isEmpty() && chosen != null ? List.of(chosen) : bearing.own()) {
      if (entry.cgroup() != null) {
        bound.add(bind(tree.path(), entry, tree, mayReap));
      }
    }
    return bound;
  }

  /** A deadline of the batch whose directory is gone has a turn of its own. */
  private boolean isCollectedAlone(DeadlineRow inner) throws SystemException {
    if (!request.due().entries().containsKey(inner.path())) {
      return false;
    }
    try (OpenTree open = sources.open(inner.path(), heartbeat)) {
      return !Deadlines.isSetOn(inner, open);
    }
  }

  /** A deadline's cgroup only shows that its job runs. No fault of the ledger stops a removal. */
  private List<Bound> byHand(OpenTree tree, boolean mayReap) throws SystemException {
    List<Bound> bound = new ArrayList<>(0);
    if (tree.isTrash()) {
      return bound;
    }
    request.cgroups().forEach(cgroup -> bound.add(new Bound(tree.path(), cgroup, mayReap)));
    try {
      Deadlines.Related bearing =
          tree.isAbsent() || observer.skipsLedger()
              ? Deadlines.Related.NONE
              : sources.deadlines().on(tree);
      for (DeadlineRow entry : bearing.all()) {
        CgroupBinding cgroup = entry.cgroup();
        if (cgroup != null
            && !bearing.above().contains(entry)
            && request.cgroups().stream()
                .noneMatch(named -> cgroup.path().startsWith(named.path()))) {
          bound.add(new Bound(tree.path(), spared(cgroup), false));
        }
      }
    } catch (UncheckedIOException | RefusedException warnedOfByTheRecorder) {
      // The other signs of life decide.
    }
    return bound;
  }

  private BoundCgroup spared(CgroupBinding cgroup) {
    return observer.node().cgroups().boundToDeadline(cgroup.withoutKill(), options);
  }

  /**
   * Behind a link, the markers of the job's real directory cannot be read, so nothing is killed.
   */
  private Bound bind(BytePath path, DeadlineRow entry, OpenTree tree, boolean mayKill)
      throws SystemException, Setback {
    CgroupBinding cgroup = requireNonNull(entry.cgroup());
    BoundCgroup spared = spared(cgroup);
    boolean kills =
        mayKill
            && cgroup.kill()
            && !tree.isBehindLink()
            && request.due().mayKill().test(entry)
            && (spared.life(heartbeat) == null || !isHeldBack(entry, cgroup, tree));
    return new Bound(
        path, kills ? observer.node().cgroups().boundToDeadline(cgroup, options) : spared, true);
  }

  private boolean isHeldBack(DeadlineRow entry, CgroupBinding cgroup, OpenTree tree)
      throws SystemException, Setback {
    Ledger ledger = requireNonNull(observer.node().ledgers().existing());
    List<PinTable.Row> pins =
        ledger.pins().all().stream().filter(pin -> pin.holdsAt(request.goal().now())).toList();
    List<BytePath> judged = sources.views().pathsOf(tree.path());
    for (DeadlineRow other : ledger.entries().naming(cgroup)) {
      // Its own row is read anew, since the unscheduling of another may have taken its kill.
      if (other.id() == entry.id()
          ? !requireNonNull(other.cgroup()).kill()
          : !request.due().mayKill().test(other)) {
        return true;
      }
      // A pin follows a directory that has been moved, which no rule sees at the old path.
      if (pins.stream().anyMatch(pin -> pin.file().matches(other.fingerprint()))) {
        return true;
      }
      if (judged.stream().noneMatch(other.path()::startsWith)
          && OpenSandbox.keeps(observer, request, other, heartbeat)) {
        return true;
      }
    }
    return false;
  }
}
