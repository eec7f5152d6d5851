package sandboxgc.cli;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.remove.Engine;
import sandboxgc.linux.internal.sys.Self;

@Command(
    name = "rm",
    header = "Collect these trees now.",
    description =
        "Unmounts each mount in a tree once, and only then deletes it. A tree that is in use, locked or the source of a mount is kept whole. A file or link is unlinked.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc rm --dry-run /var/lib/agent/run-42",
      "  find /scratch -mindepth 1 -maxdepth 1 -print0 | sandbox-gc rm -0 --from -"
    })
final class RmCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "A tree to collect.")
  private List<BytePath> paths = new ArrayList<>();

  @Option(
      names = "--from",
      paramLabel = "FILE",
      description = "Read paths from FILE, one per line; - is stdin.")
  private List<BytePath> lists = new ArrayList<>();

  @Option(
      names = {"-0", "--null"},
      description = "Paths in the list end with NUL, not newline.")
  private boolean nulSeparated;

  @Option(
      names = "--force",
      description =
          "Overlook processes that use the tree, and exports that exist only in other namespaces.")
  private boolean force;

  @Mixin private CgroupFlags cgroup = new CgroupFlags();

  @Override
  public List<Key<?>> keys() {
    return Keys.REMOVAL;
  }

  @Override
  public int run(Session session) {
    if (paths.isEmpty() && lists.isEmpty()) {
      throw new RefusedException("rm needs a PATH or --from FILE");
    }
    if (nulSeparated && lists.isEmpty()) {
      throw new RefusedException("-0 goes with --from FILE");
    }
    Workbench bench = session.open();
    Options options = bench.options().toBuilder().force(force).build();
    CgroupBinding binding = cgroup.bind(session.paths(), bench.node().cgroups()::bind);
    PathList doomed =
        new PathList(session.paths()::absolute, path -> exists(session.engine(), path, options));
    paths.forEach(doomed::add);
    for (BytePath list : lists) {
      doomed.read(
          list.text().equals("-") ? "stdin" : list.toString(),
          session.paths().read(list, PathList.MOST_BYTES),
          nulSeparated);
    }
    Self.leaveWorkingDirectory();
    Report report;
    try {
      report = bench.remove(doomed.paths(), options, binding);
    } catch (RefusedException refusal) {
      throw doomed.withLines(refusal);
    }
    boolean success = report.count(Outcome.KEPT) + report.count(Outcome.FAILED) == 0;
    session.display().show(report, success);
    return Exit.of(success);
  }

  /** What cannot be examined is taken to exist, so that the engine reports it. */
  private static boolean exists(Engine engine, BytePath path, Options options) {
    return engine
        .workers(options)
        .call(
            heartbeat -> {
              heartbeat.inside("look up", path);
              try {
                engine.host().files().readLink(path);
                return true;
              } catch (SystemException failure) {
                return !failure.errno().isMissing();
              }
            })
        .orElse(stuck -> true);
  }
}
