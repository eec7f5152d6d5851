package sandboxgc.cli.internal.demo;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import sandboxgc.BytePath;
import sandboxgc.Collector;
import sandboxgc.Options;
import sandboxgc.Report;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.MountListing;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.linux.SandboxGc;

/**
 * Plans and collects a {@link DemoScene} with the real collector, and checks what had to survive.
 */
final class Demo {
  private final Session session;
  private final Console console;
  private final boolean narrates;

  Demo(Session session) {
    this.session = session;
    console = session.console();
    narrates = session.display().narrates();
  }

  /** Returns whether every check held. */
  boolean run() throws IOException, InterruptedException {
    try (DemoScene scene = DemoScene.build()) {
      // The scene is private, so no process that is out of sight can use it.
      Collector collector = SandboxGc.service().partialView(true).build();
      List<BytePath> finished = scene.finished().stream().map(BytePath::of).toList();
      if (narrates) {
        console.heading("A Mesos work directory, in a private namespace. Its mounts:");
        new MountListing(session.host().mountTable(), BytePath.of(scene.executors()))
            .print(console);
        console.heading("\nThe plan for " + finished.size() + " paths (rm --dry-run):");
        session
            .display()
            .show(collector.collect(finished, Options.builder().dryRun(true).build()), true);
        console.heading("\nThe real thing (rm):");
      }
      Report report = collector.collect(finished, Options.builder().build());
      Map<String, Boolean> checks = scene.check(report, session.host().mountTable());
      boolean success = !checks.containsValue(false);
      session.display().show(report, success);
      if (narrates) {
        console.out().println();
      }
      checks.forEach(
          (claim, holds) -> {
            if (!holds) {
              console.error("FAILED: " + claim);
            } else if (narrates) {
              console.println(console.paint(Console.Color.GREEN, "ok") + "  " + claim);
            }
          });
      return success;
    }
  }
}
