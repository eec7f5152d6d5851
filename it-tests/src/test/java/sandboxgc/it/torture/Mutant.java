package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import javax.tools.ToolProvider;
import sandboxgc.it.rig.Installation;

/** The product without one safeguard: a patched copy of one source, ahead on the class path. */
@SuppressWarnings("ImmutableEnumChecker") // Map.of is immutable.
enum Mutant {
  MOUNT_CHECK(
      "gc-native/src/main/java/sandboxgc/linux/internal/tree/DeletingWalk.java",
      Map.of(
          "lookup.within(parent.descriptor, buffers.path(name), flags)",
          "Call.OPENAT.invoke(parent.descriptor, buffers.path(name), flags | Flags.O_NOFOLLOW)")),
  PROPAGATION_GUARD(
      "gc-core/src/main/java/sandboxgc/internal/mount/UnmountPlanner.java",
      Map.of(
          "steps.add(new Step(Action.ISOLATE, top));", "",
          "if (outside != null) {", "if (false) {")),
  PINS(
      Mutant.TREE_READER,
      Map.of(
          "case PIN ->",
          "case PIN -> true ? tree.with(question, null) :",
          "case PIN_BELOW -> tree.with(question, ",
          "case PIN_BELOW -> tree.with(question, true ? null : ")),
  EXCLUDES(Mutant.TREE_READER, Map.of("keep().exclude()", "null")),
  LATER_DEADLINES(
      "gc-core/src/main/java/sandboxgc/internal/decide/AgeRules.java",
      Map.of("return deadline.pull() == Tree.Deadline.Pull.CHOSEN", "return true")),
  QUOTA(
      "gc-core/src/main/java/sandboxgc/internal/decide/Tally.java",
      Map.of("spent.size() + more > most", "false"));

  private static final String TREE_READER =
      "gc-core/src/main/java/sandboxgc/internal/observe/TreeReader.java";

  /** Set in a JVM that has a mutant on its class path. */
  static final String PROPERTY = "sandboxgc.mutant";

  private final String source;
  private final Map<String, String> edits;

  Mutant(String source, Map<String, String> edits) {
    this.source = source;
    this.edits = edits;
  }

  /** Returns the command for a torture run in which every collector is this mutant. */
  ProcessBuilder torture(String... arguments) throws IOException {
    String classPath = compile() + ":" + System.getProperty("java.class.path");
    List<String> command = new ArrayList<>();
    command.add(System.getProperty("java.home") + "/bin/java");
    command.addAll(
        List.of(
            "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "--enable-native-access=ALL-UNNAMED"));
    command.addAll(List.of("-cp", classPath, "-Dsandboxgc.checkout=" + Installation.CHECKOUT));
    command.add("-D" + PROPERTY + "=true");
    command.add(Torture.class.getName());
    command.addAll(List.of(arguments));
    // The run mounts a stage of its own, which must not cover that of the caller.
    command.addAll(0, List.of("unshare", "--mount"));
    return new ProcessBuilder(command);
  }

  String patchedSource() throws IOException {
    String text = Files.readString(Installation.CHECKOUT.resolve(source));
    for (Map.Entry<String, String> edit : edits.entrySet()) {
      int at = text.indexOf(edit.getKey());
      if (at < 0 || at != text.lastIndexOf(edit.getKey())) {
        throw new IllegalStateException(
            "the patch no longer applies: " + source + " must hold once: " + edit.getKey());
      }
      text = text.replace(edit.getKey(), edit.getValue());
    }
    return text;
  }

  private Path compile() throws IOException {
    Path classes = SandboxBuilder.tmpfs(Installation.CHECKOUT.resolve("it-tests/target/mutant"));
    Path copy = Files.writeString(classes.resolve(Path.of(source).getFileName()), patchedSource());
    if (ToolProvider.getSystemJavaCompiler()
            .run(null, null, null, "-proc:none", "-d", classes.toString(), copy.toString())
        != 0) {
      throw new IllegalStateException("the patched " + source + " does not compile");
    }
    return classes;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
