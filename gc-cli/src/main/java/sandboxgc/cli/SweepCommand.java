package sandboxgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.select.Sweeper;
import sandboxgc.internal.service.Selection;
import sandboxgc.linux.internal.sys.Invocation;
import sandboxgc.linux.internal.sys.Self;

@Command(
    name = "sweep",
    header = "Collect what policy dooms under a root.",
    description =
        "Without ROOT, it sweeps each configured root, collects what is due and removes leaked cgroups. With ROOT, it starts from that root's configuration, if it has one. ROOT itself always stays.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc sweep /scratch --older-than 7d --high 85%% --low 75%%",
      "  sandbox-gc sweep --quiet"
    })
final class SweepCommand implements Action {
  @Parameters(paramLabel = "ROOT", arity = "0..1", description = "A work directory.")
  private @Nullable BytePath root;

  @Option(
      names = {"-y", "--yes"},
      description = "On a terminal, do not show the plan and ask first.")
  private boolean yes;

  private boolean planShown;

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_SWEEP;
  }

  @Override
  public int run(Session session) {
    Workbench bench = session.open(session.config(ConfigLoader.Purpose.SWEEP, root));
    if (root == null
        && bench.config().file() == null
        && bench.node().ledgers().existing() == null) {
      throw new RefusedException(
          "nothing to sweep: give a ROOT, or write /etc/sandbox-gc/config.toml");
    }
    Self.leaveWorkingDirectory();
    List<Sweeper.Checked> roots = bench.check();
    bench.requireWholeView();
    Sweeper.Scope scope = Sweeper.Scope.ALL;
    if (root != null) {
      Workbench.requireUsable(roots.get(0));
      scope = asksFirst(roots.get(0)) ? confirm(session.display(), bench, roots.get(0)) : scope;
    }
    return scope == null ? Exit.DONE : sweep(session.display(), bench, roots, scope);
  }

  private int sweep(
      Display display, Workbench bench, List<Sweeper.Checked> roots, Sweeper.Scope scope) {
    List<Report> reports = new ArrayList<>();
    if (root == null) {
      reports.add(bench.collect(Selection.within(bench.node(), Duration.ZERO, "deadline"), true));
    }
    List<SweepReport> sweeps = roots.stream().map(each -> bench.sweep(each, scope)).toList();
    List<String> problems =
        new ArrayList<>(
            sweeps.stream().map(SweepReport::problem).filter(Objects::nonNull).toList());
    Report cgroups = bench.sweepCgroups(root == null, problems::add);
    sweeps.forEach(sweep -> reports.add(sweep.report()));
    reports.removeIf(report -> report.results().isEmpty());
    Report report =
        Reports.join(
            reports,
            bench.options().dryRun()
                || (!sweeps.isEmpty()
                    && sweeps.stream().allMatch(sweep -> sweep.report().dryRun())));
    boolean success = problems.isEmpty() && Reports.succeeded(report) && Reports.succeeded(cgroups);
    bench
        .metrics()
        .round(
            success,
            root == null ? sweeps.stream().map(sweep -> sweep.root().path()).toList() : null);
    bench.publish();
    if (!display.json()
        && !cgroups.results().isEmpty()
        && (!display.quiet() || !Reports.succeeded(cgroups))) {
      display.table().printCgroups(cgroups);
    }
    Json.Fields fields = fields(report, sweeps, cgroups);
    if (planShown && !display.quiet()) {
      // What stays as planned is still on the screen.
      display.show(
          fields, out -> display.table().print(report, row -> !staysAsPlanned(row, scope)));
    } else {
      display.show(report, Reports.succeeded(report), fields);
    }
    if (roots.isEmpty()
        && report.results().isEmpty()
        && bench.config().cgroupRoots().isEmpty()
        && display.narrates()) {
      display.console().out().println("No root is configured, and nothing is due.");
    }
    problems.forEach(display.console()::error);
    return Exit.of(success);
  }

  private static Json.Fields fields(Report report, List<SweepReport> sweeps, Report cgroups) {
    return json -> {
      ReportJson.write(json, report);
      json.rows("roots", sweeps, sweep -> ReportJson.root(json, sweep));
      ReportJson.cgroups(json, cgroups);
    };
  }

  private static boolean staysAsPlanned(Result row, Sweeper.Scope scope) {
    Result planned = Objects.requireNonNull(scope.confirmed()).get(row.path());
    return planned != null && row.outcome() == Outcome.KEPT && row.reason() == planned.reason();
  }

  private boolean asksFirst(Sweeper.Checked checked) {
    return !yes
        && !checked.root().options().dryRun()
        && Invocation.terminalColumns(0) > 0
        && Invocation.terminalColumns(2) > 0;
  }

  /**
   * Returns what the person agreed to, or null for nothing. The plan goes to the terminal, even if
   * the result does not.
   */
  private Sweeper.@Nullable Scope confirm(
      Display display, Workbench bench, Sweeper.Checked checked) {
    SweepReport dryRun = bench.plan(checked, Sweeper.Scope.ALL);
    Report plan = dryRun.report();
    long doomed = plan.count(Outcome.WOULD_REMOVE);
    if (doomed > 0) {
      Console terminal = display.console().onStandardError();
      new ReportTable(terminal, display.verbose()).print(plan, row -> true);
      terminal.out().print("Remove " + Console.count(doomed, "sandbox", "sandboxes") + "? [y/N] ");
      terminal.flush();
      if (!saysYes()) {
        terminal.out().println("Nothing was removed.");
        display.show(fields(plan, List.of(dryRun), new Report(true, List.of())), out -> {});
        return null;
      }
      planShown = display.console().isTerminal();
    }
    return new Sweeper.Scope(
        null, false, plan.results().stream().collect(Collectors.toMap(Result::path, row -> row)));
  }

  private static boolean saysYes() {
    // On another thread, because Ctrl-C cannot interrupt a read.
    FutureTask<String> answer =
        new FutureTask<>(new BufferedReader(new InputStreamReader(System.in, UTF_8))::readLine);
    Thread reader = new Thread(answer, "sandbox-gc-question");
    reader.setDaemon(true);
    reader.start();
    try {
      return List.of("y", "yes")
          .contains(String.valueOf(answer.get()).strip().toLowerCase(Locale.ROOT));
    } catch (InterruptedException | ExecutionException noAnswer) {
      return false;
    }
  }
}
