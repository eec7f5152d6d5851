package sandboxgc.cli.internal.command;

import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Pin;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.PinView;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "unpin",
    header = "Remove a pin.",
    description = "Exits with 1 if PATH itself has no pin.",
    footer = {"", "Example:", "  sandbox-gc unpin /var/lib/agent/run-42"})
final class UnpinCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "What was pinned.")
  private BytePath path;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    BytePath given = session.paths().absolute(path);
    GcService service = session.open();
    List<Pin> ended = service.unpin(given);
    session
        .display()
        .show(
            PinView.json("unpinned", ended),
            console -> ended.forEach(pin -> console.println("unpinned " + pin.path())));
    List<Pin> standing = service.pins();
    if (ended.isEmpty()) {
      String advice =
          standing.stream()
              .filter(pin -> pin.path().equals(given))
              .flatMap(pin -> PinView.setWith(pin, standing))
              .map(link -> "it is pinned through " + link.path())
              .findFirst()
              .orElse("see 'sandbox-gc pin --list'");
      session.console().error(given + " has no pin of its own; " + advice);
    }
    PinView.warnOfOthers(session.console(), ended, standing);
    return Exit.of(!ended.isEmpty());
  }
}
