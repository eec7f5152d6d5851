package sandboxgc.cli;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Pending;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.Times;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.service.Schedule;

@Command(
    name = "schedule",
    header = "Have trees removed after a delay.",
    description =
        "Returns once the deadline is durable, and replaces any that the path has. The daemon, sweep or prune does the removing. A new directory under the same name is left alone.",
    footer = {"", "Example:", "  sandbox-gc schedule /var/lib/agent/run-42 --in 7d"})
final class ScheduleCommand implements Action {
  @Parameters(paramLabel = "PATH", arity = "1..*", description = "A tree to remove later.")
  private List<BytePath> paths = new ArrayList<>();

  @Option(
      names = "--in",
      paramLabel = "D",
      required = true,
      description = "The delay. A negative one is due now.")
  private String delay;

  @Mixin private CgroupFlags cgroup = new CgroupFlags();

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    Duration wait = parseDelay();
    Workbench bench = session.open();
    CgroupBinding binding = cgroup.bind(session.paths(), bench.node().cgroups()::bindForLater);
    List<Schedule.Target> targets =
        bench
            .schedule()
            .identify(paths.stream().map(session.paths()::absolute).toList(), bench.options());
    List<Pending> added =
        bench.schedule().add(targets, wait, binding).stream().map(Entry::toPending).toList();
    targets.stream()
        .filter(target -> target.isAbsent() && binding == null)
        .forEach(
            target ->
                session
                    .engine()
                    .warnings()
                    .warn(
                        "absent",
                        target.path() + " does not exist, so there is nothing to schedule"));
    if (binding != null && binding.identity().isEmpty()) {
      session
          .engine()
          .warnings()
          .warn(
              "cgroup", "the cgroup " + binding.path() + " does not exist, so none will be reaped");
    }
    Instant now = bench.node().clock().instant();
    session
        .display()
        .show(
            json -> json.rows("pending", added, entry -> ReportJson.pending(json, entry)),
            console ->
                added.forEach(
                    entry ->
                        console
                            .out()
                            .println(entry.path() + " is due at " + Times.both(entry.due(), now))));
    return Exit.DONE;
  }

  private Duration parseDelay() {
    try {
      return delay.startsWith("-")
          ? Durations.parse(delay.substring(1)).negated()
          : Durations.parse(delay);
    } catch (IllegalArgumentException bad) {
      throw new RefusedException("--in: " + bad.getMessage(), bad);
    }
  }
}
