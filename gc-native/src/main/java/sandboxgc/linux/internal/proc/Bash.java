package sandboxgc.linux.internal.proc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.linux.internal.sys.Call;

/** The {@link Shell}. Each command gets a session and a process group of its own. */
public final class Bash implements Shell {
  private static final String PATH =
      "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin";

  /**
   * Runs the words on its standard input, since the JVM would put arguments through a charset. cat
   * keeps it alive until the last writer has closed the output.
   */
  private static final String STARTER =
      "words=(); while IFS= read -rd '' word; do words+=(\"$word\"); done;"
          + " \"${words[@]}\" </dev/null | cat";

  /** These would have bash run other code, or behave differently. */
  private static final String SHELL_VARIABLES = "BASH.*|SHELLOPTS|CDPATH|POSIXLY_CORRECT";

  private static final int SIGKILL = 9;
  private static final long POLL_NANOS = 2_000_000;
  private static final int MOST_COMPLAINT_BYTES = 400;

  @Override
  public Ended run(String command, Duration timeout, int mostBytes, Heartbeat heartbeat) {
    ProcessBuilder builder =
        new ProcessBuilder(
                "/usr/bin/env", "setsid", "bash", "--norc", "-o", "pipefail", "-c", STARTER)
            .directory(new File("/"));
    builder.environment().keySet().removeIf(name -> name.matches(SHELL_VARIABLES));
    builder.environment().put("PATH", PATH);
    try {
      Process process = builder.start();
      try {
        send(List.of("bash", "--norc", "-o", "pipefail", "-c", command), process);
        return await(process, timeout, mostBytes, heartbeat);
      } finally {
        end(process);
      }
    } catch (IOException failure) {
      return failed(Reason.IO, "could not be run: " + failure.getMessage());
    }
  }

  private static void send(List<String> words, Process process) throws IOException {
    try (OutputStream input = process.getOutputStream()) {
      for (String word : words) {
        input.write(word.getBytes(UTF_8));
        input.write(0);
      }
    }
  }

  private static Ended await(Process process, Duration timeout, int mostBytes, Heartbeat heartbeat)
      throws IOException {
    long start = System.nanoTime();
    ByteArrayOutputStream output = new ByteArrayOutputStream();
    byte[] complaint = {};
    while (true) {
      boolean running = process.isAlive();
      byte[] out = ready(process.getInputStream());
      byte[] err = ready(process.getErrorStream());
      output.writeBytes(out);
      complaint = tail(complaint, err);
      if (output.size() > mostBytes) {
        return failed(Reason.IO, "printed more than " + Sizes.format(mostBytes));
      } else if (!running && out.length == 0) {
        return process.exitValue() == 0
            ? new Ended(output.toByteArray(), null)
            : failed(Reason.IO, "exited with " + process.exitValue() + lastLine(complaint));
      } else if (timeout.compareTo(Duration.ofNanos(System.nanoTime() - start)) < 0) {
        return failed(
            Reason.TIMEOUT,
            "did not end within " + Durations.format(timeout) + lastLine(complaint));
      }
      heartbeat.beat();
      heartbeat.sleep(out.length + err.length == 0 ? POLL_NANOS : 0);
    }
  }

  private static byte[] ready(InputStream stream) throws IOException {
    return stream.readNBytes(stream.available());
  }

  private static byte[] tail(byte[] earlier, byte[] more) {
    byte[] all = Arrays.copyOf(earlier, earlier.length + more.length);
    System.arraycopy(more, 0, all, earlier.length, more.length);
    return Arrays.copyOfRange(all, Math.max(0, all.length - MOST_COMPLAINT_BYTES), all.length);
  }

  /** Control characters come out escaped, as in a name. */
  private static String lastLine(byte[] complaint) {
    String text = new String(complaint, UTF_8).strip();
    return text.isEmpty() ? "" : ": " + BytePath.of(text.substring(text.lastIndexOf('\n') + 1));
  }

  /** The group has the orphans, and the descendants include those that have left the group. */
  private static void end(Process process) {
    if (process.isAlive()) {
      List<ProcessHandle> descendants = process.descendants().toList();
      Call.KILL.invoke(-process.pid(), SIGKILL);
      descendants.forEach(ProcessHandle::destroyForcibly);
    }
    // This also closes the pipes.
    process.destroyForcibly();
  }

  private static Ended failed(Reason reason, String detail) {
    return new Ended(new byte[0], Verdict.failed(reason, detail));
  }
}
