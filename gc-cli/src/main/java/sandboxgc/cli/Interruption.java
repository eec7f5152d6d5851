package sandboxgc.cli;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * Turns Ctrl-C and SIGTERM into an interrupt of the main thread, and gives it time to write its
 * report.
 */
final class Interruption {
  private static final long GRACE_SECONDS = 4;

  private final CountDownLatch finished = new CountDownLatch(1);

  private Interruption() {}

  static Interruption install() {
    Interruption interruption = new Interruption();
    Thread main = Thread.currentThread();
    Runtime.getRuntime()
        .addShutdownHook(new Thread(() -> interruption.onSignal(main), "sandbox-gc-signal"));
    return interruption;
  }

  private void onSignal(Thread main) {
    main.interrupt();
    try {
      finished.await(GRACE_SECONDS, TimeUnit.SECONDS);
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
  }

  /** After a signal, the JVM exits with 128 plus its number instead. */
  void exit(int code) {
    finished.countDown();
    System.exit(code);
  }
}
