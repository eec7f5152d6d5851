package sandboxgc.cli;

import java.time.Instant;
import java.util.List;
import picocli.CommandLine.Command;
import sandboxgc.Pending;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.Table;
import sandboxgc.cli.internal.output.Times;

@Command(
    name = "pending",
    header = "List the deadlines, soonest first.",
    footer = {"", "Example:", "  sandbox-gc pending --json"})
final class PendingCommand implements Action {
  @Override
  public int run(Session session) {
    Workbench bench = session.open();
    List<Pending> pending = bench.schedule().pending();
    Instant now = bench.node().clock().instant();
    session
        .display()
        .show(
            json -> json.rows("pending", pending, entry -> ReportJson.pending(json, entry)),
            console -> {
              Table table = new Table("DUE", "WHEN", "PATH", "HELD");
              for (Pending entry : pending) {
                table.add(
                    Times.exact(entry.due()),
                    Times.relative(entry.due(), now),
                    entry.path().toString(),
                    entry.reason() == null ? "" : entry.reason().toString());
              }
              table.print(console, "nothing is scheduled");
            });
    return Exit.DONE;
  }
}
