package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.stream.Collectors;
import sandboxgc.internal.inspect.PlanChanges;

/**
 * The changes between two plans, as a list and as JSON.
 *
 * @param problems why a root or a sandbox could not be planned
 */
public record ChangesView(List<PlanChanges.Change> changes, List<String> problems) {
  public void write(Json json) throws IOException {
    json.rows(
        "changes",
        changes,
        change -> {
          json.path("path", change.path());
          json.text("from", word(change.from()));
          json.text("to", word(change.to()));
          json.text("detail", change.why());
        });
    json.rows("problems", problems, problem -> json.text("detail", problem));
  }

  public void print(Console console) {
    Map<String, List<PlanChanges.Change>> kinds =
        changes.stream()
            .collect(
                Collectors.groupingBy(
                    change -> word(change.from()) + " -> " + word(change.to()),
                    TreeMap::new,
                    Collectors.toList()));
    int width = kinds.keySet().stream().mapToInt(String::length).max().orElse(0) + 2;
    Prefix prefix = new Prefix(changes.stream().map(PlanChanges.Change::path).toList());
    prefix.announce(console);
    StringJoiner totals =
        new StringJoiner(", ")
            .setEmptyValue(
                problems.isEmpty()
                    ? "Nothing would change for today's sandboxes."
                    : "No change was found, but the comparison is incomplete.");
    kinds.forEach(
        (kind, like) -> {
          for (PlanChanges.Change change : like) {
            Console.Color color =
                change.to().action() == null ? Console.Color.GREEN : Console.Color.RED;
            console.println(
                console.paint(color, Console.pad(kind, width)) + prefix.shorten(change.path()));
            if (!change.why().isEmpty()) {
              console.hanging(" ".repeat(width + 2), width + 2, change.why());
            }
          }
          totals.add(like.size() + " " + kind);
        });
    console.hanging("", 0, totals.toString());
  }

  private static String word(PlanChanges.Fate fate) {
    return Objects.toString(fate.action(), "keep");
  }
}
