package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Event;

/**
 * Why one path stays or goes.
 *
 * @param verdict of the path, or of the sandbox that holds it
 * @param rule the policy that applies, in words
 * @param facts what is known of it, by label
 * @param goesAt when it will go, if that is known
 * @param when the same in words, which also say what must happen first
 * @param last the last that the history has of it
 */
public record Explanation(
    BytePath path,
    Result verdict,
    String rule,
    Map<String, String> facts,
    @Nullable Instant goesAt,
    String when,
    @Nullable Event last) {
  private static final int LABEL = 12;

  public void write(Json json) throws IOException {
    json.path("path", path);
    json.path("sandbox", verdict.path());
    json.text("outcome", verdict.outcome());
    json.text("reason", verdict.reason());
    json.text("detail", verdict.detail());
    json.numbers("pids", verdict.pids());
    json.text("rule", rule);
    json.object(
        "facts",
        facts,
        all -> {
          for (Map.Entry<String, String> fact : all.entrySet()) {
            json.text(fact.getKey(), fact.getValue());
          }
        });
    json.time("goes_at", goesAt);
    json.text("when", when);
    json.object("history", last, event -> ReportJson.event(json, event));
  }

  public void print(Console console, Instant now) {
    console.heading(path.toString());
    if (!verdict.path().equals(path)) {
      line(console, "sandbox", verdict.path().toString());
    }
    line(
        console,
        "verdict",
        ReportTable.kind(verdict) + (verdict.detail().isEmpty() ? "" : ": " + verdict.detail()));
    line(console, "rule", rule);
    facts.forEach((label, fact) -> line(console, label, fact));
    line(console, "goes", when);
    if (last != null) {
      Result result = last.result();
      line(
          console,
          "history",
          ReportTable.kind(result)
              + " by "
              + last.cause()
              + " at "
              + Times.both(last.at(), now)
              + (result.path().equals(path) ? "" : ", with " + result.path())
              + (result.detail().isEmpty() ? "" : ": " + result.detail()));
    }
  }

  private static void line(Console console, String label, String text) {
    if (!text.isEmpty()) {
      console.hanging(Console.pad("  " + label, LABEL), LABEL, text);
    }
  }
}
