package sandboxgc.cli.internal.output;

import java.time.Instant;
import java.util.List;
import java.util.function.Function;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.internal.model.Times;

/** Deadlines and history for people. */
public final class LedgerView {
  private static final BytePath CGROUPS = BytePath.of("/sys/fs/cgroup");

  private LedgerView() {}

  public static void printPending(Console console, List<Deadline> pending) {
    Instant now = Instant.now();
    Table table = new Table("DUE", "WHEN", "PATH", "HELD", "CGROUP");
    for (Deadline entry : pending) {
      table.add(
          Times.exact(entry.due()),
          Times.relative(entry.due(), now),
          entry.path().toString(),
          entry.reason() == null ? "" : entry.reason().toString(),
          entry.cgroup() == null ? "" : entry.cgroup() + (entry.kill() ? " (kill)" : ""));
    }
    table.print(console, "nothing is scheduled");
  }

  public static void printScheduled(Console console, List<Deadline> added) {
    Instant now = Instant.now();
    added.forEach(
        entry ->
            console.out().println(entry.path() + " is due at " + Times.both(entry.due(), now)));
  }

  public static void printHistory(Console console, List<Event> events) {
    Table table = new Table("ID", "AT", "OUTCOME", "BY", "PATH");
    // Trees and cgroups share no directory, so each kind has its own.
    List<BytePath> paths = events.stream().map(event -> event.result().path()).toList();
    Prefix trees =
        Prefix.forLastColumn(console, paths.stream().filter(path -> !path.startsWith(CGROUPS)));
    Prefix cgroups =
        Prefix.forLastColumn(console, paths.stream().filter(path -> path.startsWith(CGROUPS)));
    trees.announce(console);
    cgroups.announce(console, "cgroups in ");
    Function<BytePath, String> shortName =
        path ->
            path.startsWith(CGROUPS) ? cgroups.shorten(path) + " (cgroup)" : trees.familiar(path);
    events.forEach(
        event -> table.add(cells(event, console.isTerminal() ? shortName : BytePath::toString)));
    table.printEndingInPaths(console, "nothing is on record");
  }

  /** Prints one event of a stream, whose columns cannot be measured ahead. */
  public static void printEvent(Console console, Event event) {
    console.out().println(String.join("  ", cells(event, BytePath::toString)));
  }

  private static String[] cells(Event event, Function<BytePath, String> name) {
    return new String[] {
      Long.toString(event.id()),
      Times.exact(event.at()),
      ReportTable.kind(event.result()),
      event.cause(),
      name.apply(event.result().path())
    };
  }
}
