package sandboxgc.cli.internal.command;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "reap",
    header = "Show a cgroup's final usage, and remove the cgroup.",
    description =
        "Keeps a cgroup that has processes, unless --kill is given. If they outlast the timeout, the cgroup is quarantined: noted for a later try.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc cgroup reap --kill --json \"$cgroup\"",
      "  sandbox-gc cgroup reap --quarantined"
    })
final class CgroupReapCommand implements Action {
  @Parameters(paramLabel = "DIR", description = "A cgroup's directory.")
  private List<BytePath> directories = new ArrayList<>();

  @Option(names = "--kill", description = "Kill its processes first.")
  private boolean kill;

  @Option(
      names = "--quarantined",
      description = "Retry all quarantined cgroups now. Kills nothing.")
  private boolean quarantined;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.DRY_RUN, Keys.TIMEOUT, Keys.THREADS);
  }

  @Override
  public int run(Session session) {
    if (quarantined != directories.isEmpty()) {
      throw new RefusedException("cgroup reap needs either DIR or --quarantined");
    }
    if (quarantined && kill) {
      throw new RefusedException(
          "--quarantined never kills, because another job may be there by now");
    }
    Config config = session.config();
    Cgroups cgroups = session.open(config).cgroups();
    Report report =
        quarantined
            ? cgroups.reapQuarantined(session.optionsOf(config))
            : cgroups.reap(
                directories.stream().map(session.paths()::absolute).toList(),
                kill,
                session.optionsOf(config));
    session.publishMetrics();
    List<Result> left = report.results().stream().filter(row -> row.outcome().stays()).toList();
    ReportTable table = session.display().table();
    session.display().show(ReportJson.reaped(report), console -> table.printCgroups(report));
    if (session.display().onlyFaults()) {
      table.printRows(left);
    }
    return Exit.of(left.isEmpty());
  }
}
