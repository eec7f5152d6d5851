package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SetAside;
import sandboxgc.Status;
import sandboxgc.Unmount;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.LastSweeps;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.PathSurvey;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.WholeWalks;

/** Works out the {@link Status}, by dry runs. */
public final class NodeStatus {
  private NodeStatus() {}

  public static Status of(
      Node node,
      List<RootCheck.Checked> checked,
      List<BytePath> due,
      List<Deadline> pending,
      Options options) {
    Instant now = node.clock().instant();
    List<Status.OfRoot> roots = new ArrayList<>();
    for (RootSweep plan :
        RootSweep.foresee(
            node, checked, Request.toShow(node, options).measuring(new WholeWalks()), due)) {
      LastSweeps.Last last = new LastSweeps(node, options).read(plan.path());
      roots.add(
          new Status.OfRoot(
              plan,
              danglingMounts(node, plan),
              setAside(plan),
              plan.managed().layout().unusedVolumes(node.watchdog().host().mountTable()),
              last == null ? null : last.at(),
              last == null ? "" : last.summary()));
    }
    return new Status(
        now,
        List.copyOf(roots),
        pending,
        node.cgroups().quarantined().stream().map(CgroupNotes.Note::toQuarantined).toList());
  }

  private static List<SetAside> setAside(RootSweep plan) {
    return plan.sandboxes().keySet().stream()
        .filter(AsideDirectory::isLocation)
        .map(
            location -> {
              SetAside tree = AsideDirectory.describe(location, plan.managed().graceAt(location));
              return new SetAside(
                  tree.path(),
                  location,
                  tree.at(),
                  requireNonNullElse(plan.expiryOf(location, Map.of()), tree.until()));
            })
        .sorted(Comparator.comparing(SetAside::until))
        .toList();
  }

  /**
   * A mount dangles if its job has ended. Where no layout or list knows of jobs, only an age or a
   * deadline says so: an idle directory may be a data disk.
   */
  private static List<Unmount> danglingMounts(Node node, RootSweep plan) {
    boolean knowsJobs =
        plan.root().layout() != Root.Layout.PLAIN || plan.root().liveCommand() != null;
    List<BytePath> sandboxes =
        plan.report().results().stream()
            .filter(row -> row.reason() != Reason.LIVE)
            .filter(
                row ->
                    knowsJobs
                        || row.reason() == null
                        || row.reason() == Reason.SCHEDULED
                        || Reports.isOverdue(row))
            .map(Result::path)
            .toList();
    MountIndex index = new MountIndex(node.watchdog().host().mountTable(), List.of(), sandboxes);
    List<BytePath> mounted =
        sandboxes.stream().filter(sandbox -> !index.mountsOn(sandbox).isEmpty()).toList();
    if (mounted.isEmpty()) {
      return List.of();
    }
    Options dry = plan.managed().options();
    KeepSources sources =
        node.keep().sweeping(List.of(plan.managed())).lookUp(List.of(plan.path()), dry).orRefuse();
    return new PathSurvey(
            node, sources, Request.of(Goal.Kind.REMOVE, node, dry), mounted, Set.of(), null)
        .foresee().values().stream()
            .filter(row -> row.outcome() != Outcome.KEPT || row.reason() == Reason.PROPAGATES)
            // These are the failures of a check for running jobs, such as a live-command's.
            .filter(row -> row.reason() != Reason.IO && row.reason() != Reason.TIMEOUT)
            .flatMap(row -> index.mountsOn(row.path()).stream())
            .flatMap(top -> top.subtree().stream())
            .map(mount -> new Unmount(mount.id(), mount.target(), Unmount.Status.PLANNED))
            .toList();
  }
}
