package sandboxgc.cli;

import java.time.Duration;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import sandboxgc.Report;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.service.Selection;
import sandboxgc.linux.internal.sys.Self;

@Command(
    name = "prune",
    header = "Collect now what is due within a window.",
    description = "What is kept or fails stays scheduled.",
    footer = {"", "Example:", "  sandbox-gc prune --within 2d"})
final class PruneCommand implements Action {
  @Option(
      names = "--within",
      paramLabel = "D",
      required = true,
      description = "The window, its end included. 0s takes what is due.")
  private Duration window;

  @Override
  public List<Key<?>> keys() {
    return Keys.REMOVAL;
  }

  @Override
  public int run(Session session) {
    Workbench bench = session.open();
    Self.leaveWorkingDirectory();
    Report report = bench.collect(Selection.within(bench.node(), window, "prune"), true);
    bench.publish();
    session.display().show(report, Reports.succeeded(report));
    return Exit.of(Reports.succeeded(report));
  }
}
