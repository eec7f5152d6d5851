package sandboxgc.cli;

import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.Explanation;
import sandboxgc.internal.select.Root;

@Command(
    name = "explain",
    header = "Say why a path stays or goes, and when.",
    description =
        "Takes the real decisions in a dry run. The policy is that of the configured root above PATH, or the one that the flags give. For a path that is gone, it tells what became of it.",
    footer = {
      "",
      "Examples:",
      "  sandbox-gc explain /var/lib/agent/run-42",
      "  sandbox-gc explain /scratch/job --older-than 7d"
    })
final class ExplainCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "A sandbox, or something in one.")
  private BytePath path;

  @Option(
      names = "--root",
      paramLabel = "ROOT",
      description = "The root to judge it under (the configured one, or else its parent).")
  private @Nullable BytePath root;

  @Override
  public List<Key<?>> keys() {
    return Keys.OF_INSPECTION;
  }

  @Override
  public int run(Session session) {
    Workbench bench = session.open(session.config(ConfigLoader.Purpose.OTHER, null).withoutLog());
    BytePath resolved = session.paths().resolve(path, bench.options());
    Root configured = bench.estate().rootAbove(resolved);
    BytePath chosen =
        root != null
            ? root
            : configured != null
                ? configured.path()
                : bench.config().hasOwnPolicy() ? resolved.parent() : null;
    Explanation explanation =
        new Explainer(
                chosen == null
                    ? bench
                    : session.open(session.config(ConfigLoader.Purpose.OTHER, chosen).withoutLog()),
                resolved)
            .explain(chosen != null);
    session
        .display()
        .show(
            explanation::write,
            console -> explanation.print(console, bench.node().clock().instant()));
    return Exit.DONE;
  }
}
