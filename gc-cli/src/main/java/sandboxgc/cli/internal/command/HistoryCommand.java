package sandboxgc.cli.internal.command;

import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.LedgerView;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "history",
    header = "List what became of paths, oldest first.",
    description = "The ledger keeps the last 10,000 events. Without a ledger, nothing is recorded.",
    footer = {"", "Example:", "  sandbox-gc history /var/lib/agent --limit 20"})
final class HistoryCommand implements Action {
  @Parameters(
      paramLabel = "PATH",
      arity = "0..1",
      description = "List only what was at or below it.")
  private BytePath path = BytePath.ROOT;

  @Option(names = "--limit", paramLabel = "N", description = "List only the newest N.")
  private int limit = Integer.MAX_VALUE;

  @Override
  public int run(Session session) {
    if (limit < 1) {
      throw new RefusedException("--limit must be at least 1");
    }
    List<Event> events = session.open().history(session.paths().fromRoot(path), limit);
    session
        .display()
        .show(
            json -> json.rows("history", events, event -> ReportJson.event(json, event)),
            console -> LedgerView.printHistory(console, events));
    return Exit.DONE;
  }
}
