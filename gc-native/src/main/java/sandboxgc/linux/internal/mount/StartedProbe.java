package sandboxgc.linux.internal.mount;

import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Probe;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Descriptor;

/**
 * A probe that this process started: stat(1), asked for a name that no cache can know. It reaches
 * the mount through a descriptor of ours, and so has no directory or file there that could count as
 * a sign of life.
 */
final class StartedProbe implements Probe {
  static final String PROGRAM = "stat";
  private static final List<String> DIRECTORIES =
      List.of("/usr/bin", "/bin", "/run/current-system/sw/bin");
  private static final int KILLED = 128;

  private final Process process;
  private final long startedAt;
  private final Descriptor top;
  private @Nullable State outcome;

  private StartedProbe(Process process, long startedAt, Descriptor top) {
    this.process = process;
    this.startedAt = startedAt;
    this.top = top;
  }

  /** Takes over the descriptor, unless it throws. */
  static StartedProbe start(Descriptor top, String device) throws IOException {
    long now = System.nanoTime();
    String self = Descriptor.readLink(BytePath.of("/proc/self")).text();
    String question = "/proc/" + self + "/fd/" + top.number() + FoundProbe.question(device, now);
    // Cron waits until nobody has its pipes open.
    ProcessBuilder builder =
        new ProcessBuilder(program(), question)
            .directory(new File("/"))
            .redirectInput(new File("/dev/null"))
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.DISCARD);
    builder.environment().clear();
    return new StartedProbe(builder.start(), now, top);
  }

  /** Not by PATH, which may lead into the very mount that hangs. */
  private static String program() throws SystemException {
    for (String directory : DIRECTORIES) {
      File program = new File(directory, PROGRAM);
      if (program.canExecute()) {
        return program.getPath();
      }
    }
    throw new SystemException("find", PROGRAM, Errno.ENOENT);
  }

  boolean isRunning() {
    return process.isAlive();
  }

  @Override
  public long pid() {
    return process.pid();
  }

  @Override
  public Duration age() {
    return Duration.ofNanos(System.nanoTime() - startedAt);
  }

  @Override
  public State await(long nanos) {
    try {
      return process.waitFor(nanos, TimeUnit.NANOSECONDS) ? outcome() : State.WAITING;
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
  }

  private synchronized State outcome() {
    if (outcome == null) {
      outcome = process.exitValue() < KILLED ? State.ANSWERED : State.GONE;
    }
    return outcome;
  }

  /** A process that has not yet followed the descriptor now ends without having asked. */
  @Override
  public synchronized void release() {
    if (outcome == null) {
      outcome = State.GONE;
    }
    top.close();
  }
}
