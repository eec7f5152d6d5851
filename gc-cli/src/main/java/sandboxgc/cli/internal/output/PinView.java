package sandboxgc.cli.internal.output;

import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.Pin;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.observe.Pins;

/** Pins as a table and as JSON. */
public final class PinView {
  private PinView() {}

  public static void print(Console console, List<Pin> pins) {
    Instant now = Instant.now();
    Table table = new Table("PINNED", "ENDS", "WHO", "REASON", "PATH");
    for (Pin pin : pins) {
      Instant until = pin.until();
      table.add(
          Times.relative(pin.since(), now),
          until == null ? "never" : Times.relative(until, now),
          pin.actor(),
          pin.reason().isEmpty() ? "-" : BytePath.of(pin.reason()).toString(),
          pin.path().toString());
    }
    table.printEndingInPaths(console, "nothing is pinned");
  }

  public static void printPinned(Console console, Pin pin) {
    console.hanging("", 2, pin.path() + " is " + Pins.describe(pin));
  }

  public static Json.Fields json(String field, List<Pin> pins) {
    return json ->
        json.rows(
            field,
            pins,
            pin -> {
              json.path("path", pin.path());
              json.time("since", pin.since());
              json.time("until", pin.until());
              json.text("reason", pin.reason());
              json.text("actor", pin.actor());
            });
  }

  /** Names the paths of these pins that another pin keeps too. */
  public static void warnOfOthers(Console console, List<Pin> these, List<Pin> standing) {
    standing.stream()
        .filter(other -> !these.contains(other))
        .map(Pin::path)
        .filter(path -> these.stream().anyMatch(pin -> pin.path().equals(path)))
        .distinct()
        .forEach(
            path ->
                console.error("another pin of " + path + " stands; see 'sandbox-gc pin --list'"));
  }

  /** Returns the pin of the link or target that was pinned together with this one, if any. */
  public static Stream<Pin> setWith(Pin pin, List<Pin> standing) {
    return standing.stream()
        .filter(other -> other.since().equals(pin.since()) && !other.equals(pin));
  }
}
