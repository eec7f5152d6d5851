package sandboxgc.cli.internal.command;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.SweepReport;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Confirmation;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ShellWords;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "sweep",
    header = "Delete the expired sandboxes in a directory.",
    description =
        "With ROOT, starts from its configuration, if any, and on a terminal shows the plan and asks. Without ROOT, never asks, and handles all configured roots, due deadlines and leaked cgroups.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc sweep /scratch --older-than 7d --high 85%% --low 75%%",
      "  sandbox-gc sweep --quiet"
    })
final class SweepCommand implements Action {
  @Parameters(
      paramLabel = "ROOT",
      arity = "0..1",
      description = "The directory of sandboxes. It is never deleted.")
  private @Nullable BytePath root;

  @Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  private boolean yes;

  @Option(
      names = "--save-plan",
      paramLabel = "FILE",
      description = "Only write the plan to FILE, for apply.")
  private @Nullable BytePath planFile;

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_SWEEP;
  }

  @Override
  public int run(Session session) {
    Config config = session.config(ConfigLoader.Purpose.SWEEP, root);
    GcService service = session.open(config);
    if (root == null && config.file() == null && !session.hasLedger(config)) {
      throw new RefusedException(
          "nothing to sweep: give a ROOT, or write /etc/sandbox-gc/config.toml");
    }
    if (planFile != null) {
      return savePlan(session, config, service, session.paths().fromRoot(planFile));
    }
    session.paths().leaveWorkingDirectory();
    Display display = session.display();
    Root chosen = root == null ? null : config.chosen().get(0);
    // Nobody is asked about a sweep that changes nothing, or will be refused.
    if (chosen != null
        && !yes
        && !config.chosen().stream().allMatch(table -> requireNonNull(table.options()).dryRun())
        && Confirmation.isPossible()
        && !session.refusesPartialView(config)) {
      return confirmAndSweep(display, service, chosen);
    }
    SweepReport sweep = chosen == null ? service.sweep() : service.sweep(chosen);
    display.show(sweep, null);
    if (sweep.roots().isEmpty()
        && sweep.report().results().isEmpty()
        && config.cgroupRoots().isEmpty()
        && display.narrates()) {
      display.console().println("No root is configured, and nothing is due.");
    }
    return Exit.of(sweep.succeeded());
  }

  private static int savePlan(Session session, Config config, GcService service, BytePath file) {
    if (config.chosen().isEmpty()) {
      throw new RefusedException("nothing to plan: give a ROOT, or configure one");
    }
    if (config.chosen().stream().anyMatch(chosen -> chosen.unit() == Root.Unit.FILE)) {
      throw new RefusedException(
          "a saved plan cannot list the files of a root whose unit is file; use --dry-run --verbose");
    }
    session.paths().leaveWorkingDirectory();
    SweepReport plan = service.plan(config.chosen());
    session.savePlan(file, service.toPlan(plan), plan, config);
    Display display = session.display();
    display.show(plan, null);
    if (display.narrates() && display.console().isTerminal()) {
      display
          .console()
          .println(
              "To carry it out: sandbox-gc apply "
                  + ShellWords.of(file)
                  + session.sourceFlags(config));
    }
    return Exit.of(plan.succeeded());
  }

  private static int confirmAndSweep(Display display, GcService service, Root chosen) {
    SweepReport plan = service.plan(chosen);
    boolean asks = plan.report().count(Outcome.WOULD_REMOVE) > 0;
    if (asks && !Confirmation.ask(display, plan.report(), Display.rootsOf(plan))) {
      display.show(json -> ReportJson.sweep(json, plan), out -> {});
      return Exit.DONE;
    }
    SweepReport sweep = service.apply(plan);
    display.show(sweep, asks && display.console().isTerminal() ? plan : null);
    return Exit.of(sweep.succeeded());
  }
}
