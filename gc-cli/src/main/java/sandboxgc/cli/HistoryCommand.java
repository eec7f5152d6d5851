package sandboxgc.cli;

import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.cli.internal.output.Table;
import sandboxgc.cli.internal.output.Times;
import sandboxgc.internal.ledger.Event;
import sandboxgc.internal.ledger.History;
import sandboxgc.internal.ledger.Ledger;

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
  private int limit = History.MOST_EVENTS;

  @Override
  public int run(Session session) {
    if (limit < 1) {
      throw new RefusedException("--limit must be at least 1");
    }
    Workbench bench = session.open();
    BytePath top = session.paths().resolve(path, bench.options());
    Ledger ledger = bench.node().ledgers().existing();
    List<Event> events = ledger == null ? List.of() : ledger.history().below(top, limit);
    session
        .display()
        .show(
            json -> json.rows("history", events, event -> ReportJson.event(json, event)),
            console -> {
              Table table = new Table("AT", "OUTCOME", "BY", "PATH");
              events.forEach(
                  event ->
                      table.add(
                          Times.exact(event.at()),
                          ReportTable.kind(event.result()),
                          event.cause(),
                          event.result().path().toString()));
              table.print(console, "nothing is on record");
            });
    return Exit.DONE;
  }
}
