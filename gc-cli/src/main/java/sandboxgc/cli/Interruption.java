package sandboxgc.cli;

import java.lang.reflect.Proxy;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import sandboxgc.RefusedException;

/**
 * Turns Ctrl-C and SIGTERM into an interrupt of the main thread, and gives it time to write its
 * report.
 */
final class Interruption {
  private static final long GRACE_MILLIS = 4000;
  private static final CountDownLatch FINISHED = new CountDownLatch(1);
  private static volatile boolean stoppingIsSuccess;
  private static volatile int code = Exit.DONE;

  private Interruption() {}

  static void install() {
    Thread main = Thread.currentThread();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> onShutdown(main), "sandbox-gc-signal"));
  }

  /**
   * Has a signal end the process with the command's own code, and not with 128 plus the signal's
   * number.
   */
  static void expect() {
    stoppingIsSuccess = true;
  }

  private static void onShutdown(Thread main) {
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

  static void exit(int exitCode) {
    code = exitCode;
    FINISHED.countDown();
    System.exit(exitCode);
  }

  /**
   * Runs the action at each SIGHUP. The class is reached by reflection because javac warns of any
   * mention of it.
   */
  static void onHangUp(Runnable action) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      Object proxy =
          Proxy.newProxyInstance(
              Interruption.class.getClassLoader(),
              new Class<?>[] {handler},
              (self, method, arguments) -> {
                action.run();
                return null;
              });
      signal
          .getMethod("handle", signal, handler)
          .invoke(null, signal.getConstructor(String.class).newInstance("HUP"), proxy);
    } catch (ReflectiveOperationException missing) {
      throw new RefusedException(
          "this Java cannot catch SIGHUP; it needs the module jdk.unsupported", missing);
    }
  }
}
