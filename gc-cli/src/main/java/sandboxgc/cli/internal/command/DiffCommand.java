package sandboxgc.cli.internal.command;

import static java.util.Objects.requireNonNull;

import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.ChangesView;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "diff",
    header = "Show what another configuration would change.",
    description =
        "Lists the sandboxes that a sweep would treat differently under FILE and its drop-ins. Changes nothing, but runs the live-commands of both configurations.",
    footer = {"", "Example:", "  sandbox-gc diff new.toml"})
final class DiffCommand implements Action {
  @Parameters(paramLabel = "FILE", description = "The new configuration.")
  private BytePath file;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT, Keys.THREADS);
  }

  @Override
  public int run(Session session) {
    Config proposed = session.configIn(file, ConfigLoader.Purpose.SWEEP);
    Config today = session.config();
    session.paths().leaveWorkingDirectory();
    ChangesView view = session.compare(today, proposed);
    session.display().show(view::write, view::print);
    session.display().showProblems(view.problems());
    if (session.display().narrates()
        && proposed.roots().stream().anyMatch(root -> requireNonNull(root.options()).dryRun())) {
      session.console().error(file + " sets dry-run, which counts as keeping everything there");
    }
    if (session.display().narrates()
        && proposed.roots().stream().anyMatch(root -> root.unit() == Root.Unit.FILE)) {
      session.console().error("a purge is compared only by the number and size of its files");
    }
    return Exit.of(view.problems().isEmpty());
  }
}
