package sandboxgc.cli.internal.output;

import java.time.Instant;
import java.util.List;
import sandboxgc.Event;
import sandboxgc.Pending;
import sandboxgc.internal.model.Times;

/** Deadlines and history for people. */
public final class LedgerView {
  private LedgerView() {}

  public static void printPending(Console console, List<Pending> pending) {
    Instant now = Instant.now();
    Table table = new Table("DUE", "WHEN", "PATH", "HELD");
    for (Pending entry : pending) {
      table.add(
          Times.exact(entry.due()),
          Times.relative(entry.due(), now),
          entry.path().toString(),
          entry.reason() == null ? "" : entry.reason().toString());
    }
    table.print(console, "nothing is scheduled");
  }

  public static void printScheduled(Console console, List<Pending> added) {
    Instant now = Instant.now();
    added.forEach(
        entry ->
            console.out().println(entry.path() + " is due at " + Times.both(entry.due(), now)));
  }

  public static void printHistory(Console console, List<Event> events) {
    Table table = new Table("AT", "OUTCOME", "BY", "PATH");
    for (Event event : events) {
      table.add(
          Times.exact(event.at()),
          ReportTable.kind(event.result()),
          event.cause(),
          event.result().path().toString());
    }
    table.print(console, "nothing is on record");
  }
}
