package sandboxgc.cli;

import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.ledger.CgroupBinding;

/** The flags that tie a sandbox to its cgroup. */
final class CgroupFlags {
  @Option(
      names = "--cgroup",
      paramLabel = "DIR",
      description = "Reap this cgroup first. While it stays, so does the tree.")
  private @Nullable BytePath cgroup;

  @Option(names = "--kill", description = "Kill what is in that cgroup.")
  private boolean kill;

  /** Returns null if no cgroup was given. */
  @Nullable CgroupBinding bind(
      GivenPaths paths, BiFunction<BytePath, Boolean, CgroupBinding> binder) {
    if (cgroup == null && kill) {
      throw new RefusedException("--kill goes with --cgroup DIR");
    }
    return cgroup == null ? null : binder.apply(paths.absolute(cgroup), kill);
  }
}
