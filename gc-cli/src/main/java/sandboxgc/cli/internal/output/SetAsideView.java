package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.time.Instant;
import java.util.List;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.SetAside;
import sandboxgc.internal.model.Times;

/** What is set aside, and what has come back. */
public final class SetAsideView {
  private SetAsideView() {}

  public static void write(Json json, List<SetAside> trees) throws IOException {
    json.rows(
        "set_aside",
        trees,
        tree -> {
          json.path("path", tree.path());
          json.path("location", tree.location());
          json.time("at", tree.at());
          json.time("until", tree.until());
        });
  }

  public static void print(Console console, List<SetAside> trees) {
    Instant now = Instant.now();
    Prefix prefix = Prefix.forLastColumn(console, trees.stream().map(SetAside::path));
    prefix.announce(console);
    Table table = new Table("SET ASIDE", "DUE", "PATH");
    trees.forEach(
        tree ->
            table.add(
                Times.exact(tree.at()),
                Times.relative(tree.until(), now),
                prefix.shorten(tree.path())));
    table.printEndingInPaths(console, "nothing is set aside in the places searched");
  }

  public static void printRestored(Console console, Report report) {
    report.results().stream()
        .filter(row -> row.outcome() == Outcome.RESTORED)
        .forEach(
            row -> {
              console.println("restored " + row.path());
              console.hanging("  ", 2, row.detail());
            });
  }
}
