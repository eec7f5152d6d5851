package sandboxgc.cli;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Status;
import sandboxgc.cli.internal.output.StatusView;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Gate;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.select.Sweeper;

@Command(
    name = "status",
    header = "Show how full each root is, and what is in it.",
    description =
        "Shows disk and inode use, sandboxes by age and verdict, dangling mounts, trash, what is overdue and who holds it, the schedule and quarantined cgroups. It changes nothing.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc status",
      "  sandbox-gc status /scratch --older-than 7d"
    })
final class StatusCommand implements Action {
  @Parameters(
      paramLabel = "ROOT",
      arity = "0..1",
      description = "A work directory (each configured one).")
  private @Nullable BytePath root;

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_INSPECTION;
  }

  @Override
  public int run(Session session) {
    Workbench bench = session.open(session.config(ConfigLoader.Purpose.OTHER, root).withoutLog());
    List<Sweeper.Checked> roots = bench.check();
    if (root != null) {
      Workbench.requireUsable(roots.get(0));
    }
    Instant now = bench.node().clock().instant();
    Status status =
        new Status(
            now,
            roots.stream().map(checked -> statusOf(bench, checked)).toList(),
            bench.schedule().pending(),
            bench.node().cgroups().quarantined());
    session
        .display()
        .show(
            status::write,
            console -> new StatusView(console, session.display().verbose()).print(status));
    return Exit.of(status.roots().stream().allMatch(one -> one.sweep().rules() != null));
  }

  private static Status.OfRoot statusOf(Workbench bench, Sweeper.Checked checked) {
    SweepReport sweep = bench.plan(checked, new Sweeper.Scope(null, true, null));
    LastSweeps.Last last = bench.lastSweeps().read(sweep.root().path());
    return new Status.OfRoot(
        sweep,
        danglingMounts(bench.node().engine(), sweep),
        last == null ? null : last.at(),
        last == null ? "" : last.summary());
  }

  /** A mount dangles if its sandbox is dead, however young. */
  private static List<Unmount> danglingMounts(Engine engine, SweepReport sweep) {
    MountTable table = engine.host().mountTable();
    List<BytePath> sandboxes =
        sweep.report().results().stream()
            .filter(row -> row.reason() != Reason.LIVE)
            .map(Result::path)
            .toList();
    MountIndex mountIndex = new MountIndex(table, List.of(), sandboxes);
    List<BytePath> mounted =
        sandboxes.stream().filter(sandbox -> !mountIndex.mountsOn(sandbox).isEmpty()).toList();
    Options dry = sweep.root().options().toBuilder().dryRun(true).build();
    List<Unmount> dangling = new ArrayList<>();
    for (Result row :
        engine.run(new Request(mounted, dry, Gate.OPEN, Request.Mode.FOUND), table).results()) {
      if (row.outcome() != Outcome.KEPT || row.reason() == Reason.PROPAGATES) {
        mountIndex
            .mountsOn(row.path())
            .forEach(
                top ->
                    top.subtree()
                        .forEach(
                            mount ->
                                dangling.add(
                                    new Unmount(
                                        mount.id(), mount.target(), Unmount.Status.PLANNED))));
      }
    }
    return dangling;
  }
}
