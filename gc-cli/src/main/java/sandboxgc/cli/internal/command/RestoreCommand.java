package sandboxgc.cli.internal.command;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.SetAside;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.SetAsideView;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "restore",
    header = "Bring back a sandbox that --grace set aside.",
    description =
        "Restores the latest sandbox from PATH, and sets its mtime to now. Overwrites nothing. Volumes are named, but not mounted again.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc restore --list",
      "  sandbox-gc restore /scratch/run-42"
    })
final class RestoreCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "Where the sandbox was.")
  private List<BytePath> paths = new ArrayList<>();

  @Option(names = "--list", description = "List what can be restored, at or below PATH if given.")
  private boolean list;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    if (paths.isEmpty() && !list) {
      throw new RefusedException("restore needs a PATH or --list");
    }
    GcService service = session.open();
    Display display = session.display();
    List<BytePath> absolute = paths.stream().map(session.paths()::fromRoot).toList();
    if (list) {
      List<SetAside> found =
          (absolute.isEmpty() ? List.of(BytePath.ROOT) : absolute)
              .stream().flatMap(path -> service.setAside(path).stream()).distinct().toList();
      display.show(
          json -> SetAsideView.write(json, found), console -> SetAsideView.print(console, found));
      return Exit.DONE;
    }
    Report report = service.restore(absolute);
    display.show(
        json -> ReportJson.write(json, report),
        console -> SetAsideView.printRestored(console, report));
    List<Result> failed =
        report.results().stream().filter(row -> row.outcome() != Outcome.RESTORED).toList();
    failed.forEach(
        row -> session.console().error("cannot restore " + row.path() + ": " + row.detail()));
    return Exit.of(failed.isEmpty());
  }
}
