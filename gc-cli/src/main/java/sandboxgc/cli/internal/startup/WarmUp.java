package sandboxgc.cli.internal.startup;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * Has Picocli load its classes on a second core, while the first loads JNA. Each takes about a
 * quarter of a short run.
 */
@Command(name = "warm-up")
public final class WarmUp {
  @Option(names = "--flag")
  boolean flag;

  @Parameters List<String> words = new ArrayList<>();

  private WarmUp() {}

  /**
   * Returns the supplier's value, once the warm-up has ended too: two threads that initialize the
   * same classes can deadlock.
   */
  public static <T> T during(Supplier<T> other) {
    Thread thread =
        new Thread(
            () -> new CommandLine(new WarmUp()).parseArgs("--flag", "word"), "sandbox-gc-warm-up");
    thread.start();
    T value = other.get();
    try {
      thread.join();
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
    }
    return value;
  }
}
