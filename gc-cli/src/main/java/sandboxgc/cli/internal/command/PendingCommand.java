package sandboxgc.cli.internal.command;

import java.util.List;
import picocli.CommandLine.Command;
import sandboxgc.Deadline;
import sandboxgc.cli.internal.output.LedgerView;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "pending",
    header = "List the deadlines, soonest first.",
    description = "For an overdue path, also shows why it was kept.",
    footer = {"", "Example:", "  sandbox-gc pending --json"})
final class PendingCommand implements Action {
  @Override
  public int run(Session session) {
    List<Deadline> pending = session.open().pending();
    session
        .display()
        .show(ReportJson.deadlines(pending), console -> LedgerView.printPending(console, pending));
    return Exit.DONE;
  }
}
