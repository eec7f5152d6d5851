package sandboxgc.cli;

import java.util.List;
import picocli.CommandLine.Command;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Logging;

@Command(
    name = "daemon",
    header = "Sweep, watch the disk and collect what is due, in the foreground.",
    description =
        "SIGHUP reloads the configuration, and keeps the old one if the new one is bad. SIGTERM stops it with exit code 0.",
    footer = {"", "Example:", "  sandbox-gc daemon --config /etc/sandbox-gc/config.toml"})
final class DaemonCommand implements Action {
  @Override
  public List<Key<?>> keys() {
    return Keys.OF_DAEMON;
  }

  @Override
  public int run(Session session) {
    Interruption.expect();
    try (Daemon daemon = new Daemon(session)) {
      if (!HangUp.handle(daemon::requestReload)) {
        session
            .engine()
            .warnings()
            .warn(
                "hang-up",
                "SIGHUP is ignored, as under nohup, so only a restart takes a new configuration");
      }
      Logging.toConsole(session.console(), !session.display().quiet());
      daemon.run();
    }
    return Exit.DONE;
  }
}
