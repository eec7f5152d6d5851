package sandboxgc.cli.internal.command;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.PathList;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "rm",
    header = "Unmount and delete these paths now.",
    description =
        "Never deletes inside a mounted volume. A directory that is in use, locked, pinned or mounted elsewhere is kept whole.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc rm --dry-run /var/lib/agent/run-42",
      "  find /scratch -mindepth 1 -maxdepth 1 -print0 | sandbox-gc rm -0 --from -"
    })
final class RmCommand implements Action {
  static final String FORCE =
      "Ignore processes that use the path, and mounts that only other namespaces have. Also accept an agent's directory, or an unreadable tmpfs.";

  @Parameters(
      paramLabel = "PATH",
      parameterConsumer = PathRun.class,
      description = "A directory, file or link.")
  private List<BytePath> paths = new ArrayList<>();

  @Option(
      names = "--from",
      paramLabel = "FILE",
      description = "Read paths from FILE, one per line; - is stdin.")
  private List<BytePath> lists = new ArrayList<>();

  @Option(
      names = {"-0", "--null"},
      description = "Paths in the list end with NUL, not newline.")
  private boolean nulSeparated;

  @Option(names = "--force", description = FORCE)
  private boolean force;

  @Mixin private CgroupFlags cgroup = new CgroupFlags();

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_RM_AND_PRUNE;
  }

  @Override
  public int run(Session session) {
    if (paths.isEmpty() && lists.isEmpty()) {
      throw new RefusedException("rm needs a PATH or --from FILE");
    }
    if (nulSeparated && lists.isEmpty()) {
      throw new RefusedException("-0 needs --from FILE");
    }
    Config config = session.config();
    GcService service = session.open(config);
    Options options = session.optionsOf(config).toBuilder().force(force).build();
    BytePath cgroupPath = cgroup.directory(session.paths());
    PathList named =
        new PathList(session.paths()::absolute, path -> session.paths().exists(path, options));
    paths.forEach(named::add);
    for (BytePath list : lists) {
      String name = list.text().equals("-") ? "stdin" : list.toString();
      named.read(
          name,
          session
              .paths()
              .read(list, PathList.MOST_BYTES, new PathList.EarlyCheck(name, nulSeparated)),
          nulSeparated);
    }
    session.paths().leaveWorkingDirectory();
    Report report;
    try {
      report =
          cgroupPath == null
              ? service.collect(named.paths(), options)
              : service.collect(named.paths(), options, cgroupPath, cgroup.kill());
    } catch (RefusedException refusal) {
      throw named.withLines(refusal);
    }
    return show(session, report);
  }

  /** Shows the report, and returns the exit code. Any named tree that stays is a failure. */
  static int show(Session session, Report report) {
    boolean success = report.count(Outcome.KEPT) + report.count(Outcome.FAILED) == 0;
    session.display().show(report, success);
    return Exit.of(success);
  }
}
