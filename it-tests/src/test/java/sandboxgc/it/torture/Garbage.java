package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Adds the sandboxes that must go. */
record Garbage(Scene scene, SandboxBuilder builder, Choices random, Counts counts) {
  void add() throws IOException {
    List<List<Path>> sandboxes = new ArrayList<>();
    for (int i = random.between(1, 5); i > 0; i--) {
      List<Path> directories = addSandbox(scene.work.resolve(random.name()));
      if (!sandboxes.isEmpty() && random.oneIn(8)) {
        counts.add("scene: mounts, of another doomed sandbox");
        builder.bindPartOf(random.pick(sandboxes), directories);
      }
      sandboxes.add(directories);
    }
  }

  private List<Path> addSandbox(Path top) throws IOException {
    List<Path> directories = builder.build(top);
    counts.add("scene: sandboxes, doomed");
    scene.doomed.add(top);
    scene.ask(top);
    if (random.oneIn(4)) {
      scene.ask(random.pick(directories.subList(0, Math.min(2, directories.size()))));
    }
    if (random.oneIn(8)) {
      counts.add("scene: sockets of dead servers");
      scene.listenIn(random.pick(directories)).close();
    }
    if (random.oneIn(8)) {
      counts.add("scene: mounts, on the sandbox itself");
      scene.mountLast(() -> SandboxBuilder.bind(builder.anyVolume(random), top));
    }
    return directories;
  }
}
