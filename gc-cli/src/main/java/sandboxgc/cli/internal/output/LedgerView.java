package sandboxgc.cli.internal.output;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.List;
import java.util.function.Function;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.Motive;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Words;

/** Deadlines and history for people. */
public final class LedgerView {
  private static final BytePath CGROUPS = BytePath.of("/sys/fs/cgroup");

  private LedgerView() {}

  public static void printPending(Console console, List<Deadline> pending) {
    Instant now = Instant.now();
    Table table = new Table("DUE", "WHEN", "PATH", "KEPT", "CGROUP");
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
        entry -> console.println(entry.path() + " is due at " + Times.both(entry.due(), now)));
  }

  public static void printHistory(Console console, List<Event> events) {
    Table table = new Table("ID", "AT", "OUTCOME", "FREED", "WHO", "WHY", "PATH");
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

  /** Prints the detail of each event above a path: a purge of files may have spared that path. */
  public static void printDetailsAbove(Console console, List<Event> events, BytePath path) {
    for (Event event : events) {
      Result row = event.result();
      if (path.startsWith(row.path()) && !path.equals(row.path()) && !row.detail().isEmpty()) {
        console.hanging(
            "", 2, "Event " + event.id() + " is of a parent directory: " + row.detail());
      }
    }
  }

  /** Prints one event of a stream, whose columns cannot be measured ahead. */
  public static void printEvent(Console console, Event event) {
    console.println(String.join("  ", cells(event, BytePath::toString)));
  }

  private static String freed(Result row) {
    Long bytes = row.bytes();
    Long entries = row.entries();
    if (entries == null || entries == 0) {
      return "-";
    }
    return bytes != null ? Sizes.format(bytes) : Words.count(entries, "entry", "entries");
  }

  private static String outcome(Event event) {
    return event.cause().equals(Cause.UNPIN.toString())
        ? "unpinned"
        : ReportTable.kind(event.result());
  }

  /** Only a sweep has several motives. */
  private static String why(Event event) {
    Motive motive = event.result().motive();
    return motive != null && event.cause().equals(Cause.SWEEP.toString())
        ? motive.toString()
        : event.cause();
  }

  private static String[] cells(Event event, Function<BytePath, String> name) {
    return new String[] {
      Long.toString(event.id()),
      Times.exact(event.at()),
      outcome(event),
      freed(event.result()),
      requireNonNullElse(event.actor(), "-"),
      why(event),
      name.apply(event.result().path())
    };
  }
}
