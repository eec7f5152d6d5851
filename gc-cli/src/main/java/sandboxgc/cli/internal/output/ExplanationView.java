package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Explanation;
import sandboxgc.Result;
import sandboxgc.internal.model.Times;

/**
 * An {@link Explanation} as JSON and for people.
 *
 * @param guessedRoot the path's parent, if that was taken for the root because none was known
 */
public record ExplanationView(Explanation explanation, @Nullable BytePath guessedRoot) {
  private static final int LABEL = 12;

  public void write(Json json) throws IOException {
    json.path("path", explanation.path());
    json.path("sandbox", explanation.verdict().path());
    json.text("outcome", explanation.verdict().outcome());
    json.text("reason", explanation.verdict().reason());
    json.text("detail", explanation.verdict().detail());
    json.numbers("pids", explanation.verdict().pids());
    json.text("rule", explanation.rule());
    json.object(
        "facts",
        facts(),
        all -> {
          for (Map.Entry<String, String> fact : all.entrySet()) {
            json.text(fact.getKey(), fact.getValue());
          }
        });
    json.time("goes_at", explanation.goesAt());
    json.text("when", explanation.when());
    json.object("history", explanation.lastEvent(), event -> ReportJson.event(json, event));
  }

  public void print(Console console) {
    console.heading(explanation.path().toString());
    if (!explanation.verdict().path().equals(explanation.path())) {
      line(console, "sandbox", explanation.verdict().path().toString());
    }
    line(console, "verdict", sentence(explanation));
    line(console, "rule", explanation.rule());
    facts().forEach((label, fact) -> line(console, label, fact));
    line(console, "removal", explanation.when());
    Event last = explanation.lastEvent();
    if (last != null) {
      Result result = last.result();
      line(
          console,
          "history",
          ReportTable.kind(result)
              + " by "
              + last.cause()
              + " at "
              + Times.both(last.at(), Instant.now())
              + (last.actor() == null ? "" : ", run by " + last.actor())
              + under(result.path())
              + (result.detail().isEmpty() ? "" : ": " + result.detail()));
    }
  }

  /** Returns the verdict and its detail, such as "kept (young): changed 2d ago". */
  public static String sentence(Explanation explanation) {
    Result verdict = explanation.verdict();
    return PolicyNotes.kind(verdict, Stream.ofNullable(explanation.root()).toList())
        + (verdict.detail().isEmpty() ? "" : ": " + verdict.detail());
  }

  private Map<String, String> facts() {
    Map<String, String> facts = new LinkedHashMap<>();
    if (guessedRoot != null) {
      facts.put(
          "root",
          guessedRoot
              + " is a guess, as no configured root contains the path; give the real one with --root");
    }
    facts.putAll(explanation.facts());
    return facts;
  }

  private static void line(Console console, String label, String text) {
    if (!text.isEmpty()) {
      console.hanging(Console.pad("  " + label, LABEL), LABEL, text);
    }
  }

  /** Names the path of an event, if it differs from the explained path. */
  private String under(BytePath recorded) {
    if (recorded.equals(explanation.path())) {
      return "";
    }
    return (explanation.path().startsWith(recorded) ? ", with " : ", as ") + recorded;
  }
}
