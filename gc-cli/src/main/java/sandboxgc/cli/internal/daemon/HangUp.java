package sandboxgc.cli.internal.daemon;

import java.lang.reflect.Proxy;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Self;

/**
 * Catches SIGHUP. {@code sun.misc.Signal} is reached by reflection because javac warns of any
 * mention of it.
 */
final class HangUp {
  private static final int SIGHUP = 1;
  private static final int SIGTERM = 15;

  private HangUp() {}

  /** Has the action run at each SIGHUP. */
  static void handle(Runnable action) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      Object proxy =
          Proxy.newProxyInstance(
              HangUp.class.getClassLoader(),
              new Class<?>[] {handler},
              (self, method, arguments) -> {
                action.run();
                return null;
              });
      signal
          .getMethod("handle", signal, handler)
          .invoke(null, signal.getConstructor(String.class).newInstance("HUP"), proxy);
      // The launcher has SIGHUP ignored until now, and the JVM leaves such a signal alone. Its one
      // native handler serves every signal, and calls the action that was just registered.
      Self.copySignalHandler(SIGTERM, SIGHUP);
    } catch (SystemException refused) {
      throw new RefusedException(refused.getMessage(), refused);
    } catch (ReflectiveOperationException missing) {
      throw new RefusedException(
          "this Java cannot catch SIGHUP; it needs the module jdk.unsupported", missing);
    }
  }
}
