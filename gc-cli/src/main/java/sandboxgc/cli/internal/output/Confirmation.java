package sandboxgc.cli.internal.output;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Words;
import sandboxgc.linux.internal.sys.Invocation;

/** The question before a sweep. */
public final class Confirmation {
  private Confirmation() {}

  /** Returns whether there is a person to ask. */
  public static boolean isPossible() {
    return Invocation.terminalColumns(0) > 0 && Invocation.terminalColumns(2) > 0;
  }

  /**
   * Shows the plan on the terminal, even if the result goes elsewhere, and returns whether the
   * person agrees.
   */
  public static boolean ask(Display display, Report plan, List<Root> roots) {
    Console terminal = display.console().onStandardError();
    new ReportTable(terminal, display.verbose(), roots).printPlan(plan);
    terminal.out().print(question(plan, roots) + " [y/N] ");
    terminal.flush();
    boolean agrees = saysYes();
    if (!agrees) {
      terminal.println("Nothing was removed.");
    }
    return agrees;
  }

  static String question(Report plan, List<Root> roots) {
    if (roots.stream().anyMatch(root -> root.unit() == Root.Unit.FILE)) {
      return "Delete this much, and free " + Sizes.format(requireNonNull(plan.bytes())) + "?";
    }
    long aside = Reports.countWouldSetAside(plan);
    long removed = plan.count(Outcome.WOULD_REMOVE) - aside;
    if (removed == 0) {
      return "Set "
          + Words.count(aside, "sandbox", "sandboxes")
          + " aside? That frees nothing yet.";
    }
    return "Remove "
        + Words.count(removed, "sandbox", "sandboxes")
        + " and free "
        + Sizes.format(requireNonNull(plan.bytes()))
        + (aside == 0 ? "?" : ", and set " + aside + " aside?");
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
