package sandboxgc;

import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * A new sandbox and its cgroup, whose cleanup is on record before the job starts. While the lease
 * stands, the sandbox is {@link Reason#LIVE} for every collector that shares the ledger. Once its
 * process or its time has ended and its cgroup is empty, the sandbox is due.
 *
 * @param path the sandbox: an empty directory that only the collector's user can enter
 * @param cgroup the cgroup to start the job in; null if none could be made
 * @param key tells this lease from others that have had its path
 * @param pid the process that holds it, or null
 * @param expires when its time ends, or null
 */
public record Lease(
    BytePath path,
    @Nullable BytePath cgroup,
    String key,
    @Nullable Long pid,
    @Nullable Instant expires) {

  /** Returns a builder of a process that runs in the cgroup and the sandbox. */
  public ProcessBuilder command(String... command) {
    String script = "{ [ -z \"$0\" ] || echo 0 >\"$0/cgroup.procs\"; } && exec \"$@\"";
    List<String> words =
        new ArrayList<>(List.of("sh", "-c", script, cgroup == null ? "" : cgroup.text()));
    words.addAll(List.of(command));
    ProcessBuilder builder = new ProcessBuilder(words).directory(Path.of(path.text()).toFile());
    builder.environment().put("SANDBOX_PATH", path.text());
    return builder;
  }

  /**
   * What is asked for. Start from {@link #in}.
   *
   * @param root the directory in which the sandbox is made
   * @param name the sandbox's name; with null it follows from the key
   * @param key asking again with the same key gives the same lease
   * @param cgroupParent with null, the cgroup of the process, so that its limits bind the job
   * @param pid the agent's process, which holds the lease unless there is a ttl
   * @param ttl how long the lease stands unless it is renewed, or null
   * @param keep how long the files stay if the lease ends without a release, as after a crash
   */
  public record Terms(
      BytePath root,
      @Nullable BytePath name,
      String key,
      @Nullable BytePath cgroupParent,
      long pid,
      @Nullable Duration ttl,
      Duration keep) {
    /** Returns the terms of a lease that this process holds, with a new key. */
    public static Terms in(BytePath root) {
      String key = HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
      return new Terms(root, null, key, null, ProcessHandle.current().pid(), null, Duration.ZERO);
    }

    /** Returns a copy with this name. */
    public Terms withName(@Nullable BytePath name) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }

    /** Returns a copy with this key. */
    public Terms withKey(String key) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }

    /** Returns a copy with this parent for the cgroup. */
    public Terms withCgroupParent(@Nullable BytePath cgroupParent) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }

    /** Returns a copy with this process. */
    public Terms withPid(long pid) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }

    /** Returns a copy with this time to live. */
    public Terms withTtl(@Nullable Duration ttl) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }

    /** Returns a copy with this time to keep the files if nobody releases the lease. */
    public Terms withKeep(Duration keep) {
      return new Terms(root, name, key, cgroupParent, pid, ttl, keep);
    }
  }

  /** Another lease, a deadline or a file has the name that was asked for. */
  public static final class NameTakenException extends RefusedException {
    private static final long serialVersionUID = 1;

    /** Creates a refusal whose message says what has the name. */
    public NameTakenException(String message) {
      super(message);
    }
  }
}
