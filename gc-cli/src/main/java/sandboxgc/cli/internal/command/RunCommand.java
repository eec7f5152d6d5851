package sandboxgc.cli.internal.command;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Lease;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.job.Bind;
import sandboxgc.cli.internal.job.JobMounts;
import sandboxgc.cli.internal.job.JobScript;
import sandboxgc.cli.internal.job.JobUser;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.GivenPaths;
import sandboxgc.cli.internal.startup.Session;

/** The launcher calls this twice with the same arguments: before the job, and after it. */
@Command(
    name = "run",
    header = "Run a job in a new sandbox and cgroup, then clean up.",
    description =
        "When COMMAND ends, kills its remaining processes, unmounts, and deletes the sandbox. Streams, the exit code and common signals pass through; run itself fails with 125. This is no container: the job sees the whole machine.",
    footer = {
      "",
      "Example:",
      "  sandbox-gc run --root /scratch --bind /data/models:models -- /opt/train.sh"
    })
final class RunCommand implements Action {
  @Parameters(
      paramLabel = "COMMAND",
      arity = "1..*",
      description = "The job. Starts in the sandbox, with SANDBOX_PATH set.")
  private List<String> command = new ArrayList<>();

  @Option(
      names = "--root",
      paramLabel = "DIR",
      required = true,
      description = "Where to create the sandbox.")
  private BytePath root;

  @Option(names = "--name", paramLabel = "NAME", description = "The sandbox's name (random).")
  private @Nullable BytePath name;

  @Option(
      names = "--cgroup-parent",
      paramLabel = "DIR",
      description = "Where to create the cgroup (in the caller's).")
  private @Nullable BytePath cgroupParent;

  @Option(
      names = "--bind",
      paramLabel = "SOURCE:TARGET",
      description = "Mount SOURCE at TARGET in the sandbox. Repeatable.")
  private List<BytePath> binds = new ArrayList<>();

  @Option(
      names = "--user",
      paramLabel = "USER",
      description = "Run as this user or UID:GID, with no other groups or privileges.")
  private @Nullable String user;

  @Option(names = "--keep", paramLabel = "D", description = "Keep the files for D afterwards (0s).")
  private Duration keep = Duration.ZERO;

  @Option(
      names = "--keep-on-failure",
      paramLabel = "D",
      description = "The same, if COMMAND fails (as --keep).")
  private @Nullable Duration keepOnFailure;

  @Option(
      names = "--report",
      paramLabel = "FILE",
      description = "Write the job's resource usage here, as JSON.")
  private @Nullable BytePath report;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT, Keys.PARTIAL_VIEW);
  }

  @Override
  public int run(Session session) {
    Long shell = Long.getLong("sandboxgc.run.shell");
    if (shell == null) {
      throw new RefusedException("run works only through the launcher, bin/sandbox-gc");
    }
    String key = System.getProperty("sandboxgc.run.key");
    return key == null
        ? prepare(session, shell)
        : cleanUp(session, key, Integer.getInteger("sandboxgc.run.status"));
  }

  private int prepare(Session session, long shell) {
    GivenPaths paths = session.paths();
    JobScript script =
        new JobScript(
            shell,
            Bind.parse(binds, paths),
            user == null ? null : JobUser.find(user),
            report == null ? null : paths.fromRoot(report),
            cgroupParent != null,
            command.size());
    Config config = session.config();
    if (config.options().dryRun()) {
      throw new RefusedException("dry-run is set, so the job could not be cleaned up after");
    }
    config.requireReadableAgain(session.host(), "after the job");
    script.refuseOthersLinks(paths.absolute(root), session);
    GcService service = session.open(config);
    Lease lease =
        service.lease(
            Lease.Terms.in(paths.absolute(root))
                .withName(name)
                .withCgroupParent(cgroupParent == null ? null : paths.absolute(cgroupParent))
                .withPid(shell)
                .withKeep(
                    keepOnFailure == null ? keep : Collections.max(List.of(keep, keepOnFailure))));
    try {
      script.prepare(lease, session);
    } catch (RefusedException failure) {
      service.release(lease, Duration.ZERO);
      throw failure;
    }
    return Exit.DONE;
  }

  /** The status is null if the job was not started. */
  private int cleanUp(Session session, String key, @Nullable Integer status) {
    AtomicBoolean areUnmounted = new AtomicBoolean();
    Result result = release(session, key, status, areUnmounted);
    if (status != null && (report != null || session.display().json())) {
      Json.write(
          session.console(),
          json -> {
            json.number("exit_code", status);
            ReportJson.released(json, result);
          });
    }
    if (result.outcome().stays()) {
      session.console().error(result.path() + " stays for now: " + result.detail());
    } else if (result.outcome() == Outcome.ABSENT) {
      session
          .console()
          .error(
              result.path()
                  + " was moved or deleted while the job ran; if it was moved, its files stay at the new path");
    }
    return Exit.of(areUnmounted.get() && result.outcome() != Outcome.FAILED);
  }

  /** The job has run, so it gets its report even if the ledger or the configuration fails. */
  private Result release(
      Session session, String key, @Nullable Integer status, AtomicBoolean areUnmounted) {
    BytePath path = root;
    try {
      Config config = session.config();
      GcService service = session.open(config);
      Lease lease =
          service.leases().stream()
              .filter(one -> one.key().equals(key))
              .findAny()
              .orElseThrow(
                  () -> new RefusedException("the job's lease is no longer in the ledger"));
      path = lease.path();
      Duration kept =
          status == null
              ? Duration.ZERO
              : status == 0 || keepOnFailure == null ? keep : keepOnFailure;
      try {
        return service.release(lease, kept);
      } finally {
        areUnmounted.set(
            new JobMounts(System.getProperty("sandboxgc.run.mounts", ""))
                .unmountOutside(lease.path(), service, config.options(), session));
      }
    } catch (UncheckedIOException | RefusedException failure) {
      String detail = failure.getMessage() + "; the job's sandbox, volumes and cgroup may be left";
      return new Result(
          path,
          Outcome.FAILED,
          Reason.IO,
          detail,
          List.of(),
          List.of(),
          null,
          null,
          null,
          null,
          null);
    }
  }
}
