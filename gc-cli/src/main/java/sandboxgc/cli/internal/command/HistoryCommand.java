package sandboxgc.cli.internal.command;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.EventPage;
import sandboxgc.GcService;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.LedgerView;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.StandardOutput;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Interruption;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "history",
    header = "List past deletions and other events, oldest first.",
    description =
        "Shows who asked, why, and how much was freed. Events are kept for 90 days; above 100,000, those of the largest runs are dropped first.",
    footer = {"", "Example:", "  sandbox-gc history /var/lib/agent --since 1d"})
final class HistoryCommand implements Action {
  @Parameters(
      paramLabel = "PATH",
      arity = "0..1",
      description =
          "Only events at or below PATH, and deletions, restores and pins of its parents.")
  private BytePath path = BytePath.ROOT;

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "Only the newest N; with --after, the first N.")
  private int limit = Integer.MAX_VALUE;

  @Option(names = "--since", paramLabel = "D", description = "Only the last D.")
  private @Nullable Duration since;

  @Option(names = "--after", paramLabel = "ID", description = "Only events after this one.")
  private @Nullable Long after;

  @Option(
      names = "--follow",
      description = "Keep printing new events; with --json, one object per line.")
  private boolean follow;

  @Override
  public int run(Session session) {
    if (limit < 1) {
      throw new RefusedException("--limit must be at least 1");
    }
    if (after != null && after < 0) {
      throw new RefusedException("--after must be at least 0");
    }
    if (since != null && after != null) {
      throw new RefusedException("give either --since or --after");
    }
    Instant start = since == null ? Instant.EPOCH : Instant.now().minus(since);
    GcService service = session.open();
    BytePath top = session.paths().fromRoot(path);
    Display display = session.display();
    if (follow) {
      follow(session, service, top, start);
    } else if (after == null) {
      List<Event> events = service.history(top, start, limit);
      display.show(
          json -> json.rows("history", events, event -> ReportJson.event(json, event)),
          console -> print(console, events, top));
    } else {
      EventPage page = service.events(top, after, limit, Duration.ZERO);
      warnIfTrimmed(page, after);
      display.show(
          json -> ReportJson.events(json, page), console -> print(console, page.events(), top));
    }
    return Exit.DONE;
  }

  private static void print(Console console, List<Event> events, BytePath top) {
    LedgerView.printHistory(console, events);
    LedgerView.printDetailsAbove(console, events, top);
  }

  private void follow(Session session, GcService service, BytePath top, Instant start) {
    Interruption.expect();
    long from =
        after != null
            ? after
            : service.history(top, start, limit).stream()
                .mapToLong(event -> event.id() - 1)
                .min()
                .orElse(0);
    while (!Thread.currentThread().isInterrupted()
        && !StandardOutput.hasNoReader()
        && !session.console().out().checkError()) {
      EventPage page = service.events(top, from, Integer.MAX_VALUE, Duration.ofDays(1));
      if (after != null || from > 0) {
        warnIfTrimmed(page, from);
      }
      for (Event event : page.events().stream().filter(any -> !any.at().isBefore(start)).toList()) {
        session
            .display()
            .show(
                json -> ReportJson.event(json, event),
                console -> LedgerView.printEvent(console, event));
      }
      session.console().out().flush();
      from = page.next();
    }
  }

  private static void warnIfTrimmed(EventPage page, long id) {
    if (page.trimmed()) {
      LoggerFactory.getLogger(HistoryCommand.class)
          .warn(
              "events after "
                  + id
                  + " may be missing: the history has been trimmed past it, or the ledger replaced");
    }
  }
}
