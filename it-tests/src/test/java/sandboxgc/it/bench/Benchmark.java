package sandboxgc.it.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;

/** The command behind {@code it-tests/benchmark}. */
@Command(
    name = "it-tests/benchmark",
    showDefaultValues = true,
    description = {
      "Times whole processes in turn on the same generated work, and prints a Markdown table.",
      "Exits with 1 if a command failed or left work undone; a missed target is only shown."
    })
public final class Benchmark implements Callable<Integer> {
  @Parameters(
      paramLabel = "WORKLOAD",
      completionCandidates = Names.class,
      showDefaultValue = CommandLine.Help.Visibility.NEVER,
      description = "All, unless some are named: ${COMPLETION-CANDIDATES}.")
  List<String> names = List.of();

  @Option(names = "--runs", description = "Runs of each command, of which the median counts.")
  int runs = 3;

  @Option(names = "--scale", description = "Multiplies each size. The targets are for 1.")
  double scale = 1;

  @Option(names = "--help", usageHelp = true, description = "Show this help.")
  boolean help;

  static final class Names extends ArrayList<String> {
    Names() {
      super(new Workloads(1).names());
    }
  }

  public static void main(String[] arguments) {
    System.exit(new CommandLine(new Benchmark()).execute(arguments));
  }

  @Override
  public Integer call() throws Exception {
    Workloads workloads = new Workloads(scale);
    if (!workloads.names().containsAll(names) || runs < 1) {
      throw new ParameterException(new CommandLine(this), "Unknown workload, or no runs.");
    }
    System.out.printf(
        "%d cores, %s, Linux %s, Java %s.%n",
        Runtime.getRuntime().availableProcessors(),
        System.getProperty("os.arch"),
        System.getProperty("os.version"),
        System.getProperty("java.version"));
    if (!names.equals(List.of(Growth.NAME))) {
      System.out.printf("Medians of %d runs.%n%n%s%n", runs, Results.HEADER);
    }
    int exit = 0;
    for (String name : names.isEmpty() ? workloads.names() : names) {
      try {
        if (name.equals(Growth.NAME)) {
          Growth.print(scale);
        } else if (workloads.byName().containsKey(name)) {
          report(workloads.byName().get(name));
        } else {
          workloads.probesByName().get(name).call().forEach(System.out::println);
        }
      } catch (AssertionError failure) {
        System.err.println(name + " failed: " + failure.getMessage());
        exit = 1;
      }
    }
    return exit;
  }

  private void report(List<Trial> trials) throws Exception {
    Results first = null;
    for (Trial trial : trials) {
      Results results = measure(trial);
      first = first == null ? results : first;
      results.rows(first.median(0)).forEach(System.out::println);
    }
  }

  /** The contenders take turns, so that a slow minute hits them alike. */
  private Results measure(Trial trial) throws Exception {
    Results results = new Results(trial);
    boolean removes = trial.contenders().stream().anyMatch(Contender::removes);
    Site site = null;
    try {
      for (int run = 0; run < runs; run++) {
        for (int i = 0; i < trial.contenders().size(); i++) {
          site = site != null ? site : new Site(trial.filesystem(), trial.work());
          results.add(i, site.time(trial.contenders().get(i)));
          // Work that only looks at cached files can be timed again where it is.
          if (removes || trial.filesystem() != Site.Filesystem.TMPFS) {
            site.dismantle();
            site = null;
          } else {
            site.sh("rm -rf state");
          }
        }
      }
    } finally {
      if (site != null) {
        site.dismantle();
      }
    }
    return results;
  }
}
