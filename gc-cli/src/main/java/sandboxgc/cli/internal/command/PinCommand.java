package sandboxgc.cli.internal.command;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Pin;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.PinView;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "pin",
    header = "Protect a file or directory from deletion.",
    description =
        "Also protects the directories above and below PATH, even from rm --force. Pinning one file by one name again replaces its pin. A pin follows a rename, and covers no new directory of that name.",
    footer = {"", "Example:", "  sandbox-gc pin /var/lib/agent/run-42 --for 14d --reason INC-123"})
final class PinCommand implements Action {
  @Parameters(paramLabel = "PATH", arity = "0..1", description = "What to keep.")
  private @Nullable BytePath path;

  @Option(names = "--for", paramLabel = "D", description = "End the pin after D (never).")
  private @Nullable Duration length;

  @Option(names = "--reason", paramLabel = "TEXT", description = "Why, for reports and the list.")
  private @Nullable BytePath reason;

  @Option(names = "--list", description = "List the pins instead.")
  private boolean list;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    if (list ? path != null || length != null || reason != null : path == null) {
      throw new RefusedException("give either a PATH to pin, or --list alone");
    }
    GcService service = session.open();
    Display display = session.display();
    if (path == null) {
      List<Pin> pins = service.pins();
      display.show(PinView.json("pins", pins), out -> PinView.print(out, pins));
    } else {
      String why = reason == null ? "" : reason.text();
      Pin pin = service.pin(session.paths().absolute(path), length, why);
      List<Pin> standing = service.pins();
      List<Pin> set = Stream.concat(Stream.of(pin), PinView.setWith(pin, standing)).toList();
      display.show(
          PinView.json("pins", set), out -> set.forEach(one -> PinView.printPinned(out, one)));
      PinView.warnOfOthers(session.console(), set, standing);
    }
    return Exit.DONE;
  }
}
