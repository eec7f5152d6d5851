package sandboxgc.cli.internal.command;

import java.util.List;
import picocli.CommandLine.Command;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.daemon.Daemon;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "daemon",
    header = "Sweep, watch the disk and collect what is due, in the foreground.",
    description =
        "With --socket, agents call it over HTTP. SIGHUP reloads the configuration, and keeps the old one if the new one is bad. SIGTERM stops it with exit code 0.",
    footer = {"", "Example:", "  sandbox-gc daemon --config /etc/sandbox-gc/config.toml"})
final class DaemonCommand implements Action {
  @Override
  public List<Key<?>> keys() {
    return Keys.OF_DAEMON;
  }

  @Override
  public int run(Session session) {
    new Daemon(session).run();
    return Exit.DONE;
  }
}
