package sandboxgc.linux.internal.mount;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Probe;

/** A probe that was found in {@code /proc}. All that is known of it is in its command line. */
record FoundProbe(long pid, String device, long startedAt) implements Probe {
  private static final String NAME = "/.sandbox-gc-probe_";
  private static final Pattern COMMAND_LINE =
      Pattern.compile(Pattern.quote(NAME) + "(\\d+)_(\\d+)_(\\d{1,18})\0");
  private static final Pattern SUSPENDED = Pattern.compile("\nState:\tT");
  private static final long POLL_NANOS = 2_000_000;

  /** Returns the end of a probe's argument. The time is that of the kernel's monotonic clock. */
  static String question(String device, long startedAt) {
    return NAME + device.replace(':', '_') + "_" + startedAt;
  }

  /** Returns null if the process is gone, is no probe, or was suspended along with its command. */
  static @Nullable FoundProbe at(long pid) {
    Matcher question = COMMAND_LINE.matcher(Waiters.read(pid + "/cmdline"));
    return question.find() && !SUSPENDED.matcher(Waiters.read(pid + "/status")).find()
        ? new FoundProbe(
            pid, question.group(1) + ":" + question.group(2), Long.parseLong(question.group(3)))
        : null;
  }

  @Override
  public Duration age() {
    // In another time namespace, it may seem to have started in the future.
    return Duration.ofNanos(System.nanoTime() - startedAt).abs();
  }

  @Override
  public State await(long nanos) {
    LockSupport.parkNanos(Math.min(nanos, POLL_NANOS));
    return isRunning() ? State.WAITING : State.GONE;
  }

  boolean isRunning() {
    FoundProbe now = at(pid);
    return now != null && now.startedAt == startedAt;
  }

  @Override
  public void release() {}
}
