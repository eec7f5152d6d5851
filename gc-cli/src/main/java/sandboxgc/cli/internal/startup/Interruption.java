package sandboxgc.cli.internal.startup;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * Turns Ctrl-C and SIGTERM into an interrupt of the main thread, and gives it time to write its
 * report.
 */
public final class Interruption {
  private static final long GRACE_MILLIS = 4000;
  private static final CountDownLatch FINISHED = new CountDownLatch(1);
  private static volatile boolean stoppingIsSuccess;
  private static volatile boolean shuttingDown;
  private static volatile int code = Exit.DONE;

  private Interruption() {}

  public static void install() {
    Thread main = Thread.currentThread();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> onShutdown(main), "sandbox-gc-signal"));
  }

  /**
   * Has a signal end the process with the command's own code, and not with 128 plus the signal's
   * number.
   */
  public static void expect() {
    stoppingIsSuccess = true;
  }

  private static void onShutdown(Thread main) {
    shuttingDown = true;
    main.interrupt();
    try {
      FINISHED.await(GRACE_MILLIS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
    if (stoppingIsSuccess) {
      Runtime.getRuntime().halt(code);
    }
  }

  public static void exit(int exitCode) {
    code = exitCode;
    FINISHED.countDown();
    // Once the hooks have run, a second exit halts at once, and its code could replace the
    // signal's.
    if (!shuttingDown) {
      System.exit(exitCode);
    }
  }
}
