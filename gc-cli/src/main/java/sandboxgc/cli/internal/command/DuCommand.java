package sandboxgc.cli.internal.command;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.SpaceReport;
import sandboxgc.cli.internal.browser.Browser;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.SpaceJson;
import sandboxgc.cli.internal.output.SpaceView;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "du",
    header = "Show who uses the space, and what a sweep would free.",
    description =
        "Lists sandboxes and other files by size, with owner and due date; then deleted files that are still open, and loop images. Mounts are not counted, and hard links count once. Only -i can change anything.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc du /scratch --older-than 7d",
      "  sandbox-gc du -i /var",
      "  sandbox-gc du --owner alice --due-within 3d"
    })
final class DuCommand implements Action {
  @Parameters(
      paramLabel = "PATH",
      arity = "0..1",
      description = "Any directory (all configured roots, or else the current directory).")
  private @Nullable BytePath root;

  @Option(
      names = "--owner",
      paramLabel = "USER",
      description = "Only this user's sandboxes, by name or uid. Repeatable.")
  private List<BytePath> owners = new ArrayList<>();

  @Option(
      names = "--due-within",
      paramLabel = "D",
      description = "Only sandboxes that are due now or within D.")
  private @Nullable Duration dueWithin;

  @Option(names = "--inodes", description = "Rank by the number of files.")
  private boolean byEntries;

  @Option(
      names = {"-i", "--interactive"},
      description = "Browse PATH, and pin or delete entries.")
  private boolean browses;

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_INSPECTION;
  }

  @Override
  public int run(Session session) {
    if (browses) {
      return browse(session);
    }
    List<String> users = owners.stream().map(DuCommand::knownUser).toList();
    BytePath chosen = root == null && session.config().roots().isEmpty() ? BytePath.of(".") : root;
    Config config = session.config(ConfigLoader.Purpose.MEASURE, chosen).withoutLog();
    GcService service = session.open(config);
    session.paths().leaveWorkingDirectory();
    session.console().progressCounts("measured");
    SpaceReport all = chosen == null ? service.du() : service.du(config.chosen().get(0));
    SpaceReport space =
        all.only(
            row ->
                isDue(row, all.at())
                    && (users.isEmpty()
                        || users.contains("" + row.uid())
                        || (row.owner() != null && users.contains(row.owner()))));
    Display display = session.display();
    display.show(
        json -> SpaceJson.write(json, space),
        console ->
            new SpaceView(console, config.chosen(), display.verbose(), byEntries)
                .print(space, users.isEmpty() && dueWithin == null));
    display.showProblems(space.problems());
    return Exit.of(space.problems().isEmpty());
  }

  private int browse(Session session) {
    if (session.display().json() || !owners.isEmpty() || dueWithin != null || byEntries) {
      throw new RefusedException(
          "-i cannot be combined with --json, --owner, --due-within or --inodes");
    }
    Config config =
        session
            .config(ConfigLoader.Purpose.MEASURE, root == null ? BytePath.of(".") : root)
            .withRulesOfFlags();
    AtomicInteger exit = new AtomicInteger(Exit.DONE);
    Browser.browse(
        session,
        config,
        confirmed -> {
          Options options = session.optionsOf(config).toBuilder().countBytes(true).build();
          Report report = session.open(config).collect(confirmed, options);
          exit.accumulateAndGet(RmCommand.show(session, report), Math::max);
          return report;
        });
    return exit.get();
  }

  private boolean isDue(SpaceReport.Sandbox row, Instant now) {
    Instant due = row.due();
    return dueWithin == null || (due != null && !due.isAfter(now.plus(dueWithin)));
  }

  /** A misspelt name must not look like a user who has nothing to lose. */
  private static String knownUser(BytePath given) {
    String user = given.toString();
    if (user.matches("\\d{1,10}")) {
      return Long.valueOf(user).toString();
    }
    try {
      FileSystems.getDefault().getUserPrincipalLookupService().lookupPrincipalByName(user);
      return user;
    } catch (IOException unknown) {
      throw new RefusedException("--owner: there is no user '" + user + "'", unknown);
    }
  }
}
