package sandboxgc.internal.host;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.model.Verdict;

/**
 * Runs the operator's commands: by {@code bash -o pipefail -c}, in {@code /}, with a fixed {@code
 * PATH}, no standard input and no terminal. Thread-safe.
 */
public interface Shell {
  /**
   * How a command ended.
   *
   * @param output its standard output, which is empty if it failed
   * @param failure what went wrong, in words that follow the command's name; or null
   */
  @SuppressWarnings("ArrayRecordComponent") // It is read once, and may be large.
  record Ended(byte[] output, @Nullable Verdict failure) {}

  /**
   * Returns once the command has exited and nothing has its standard output open any more. If it
   * outlasts the timeout or prints more than {@code mostBytes}, or the step is cancelled, all its
   * processes are killed.
   */
  Ended run(String command, Duration timeout, int mostBytes, Heartbeat heartbeat);
}
