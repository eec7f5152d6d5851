package sandboxgc.cli.internal.daemon;

import java.lang.reflect.Proxy;
import sandboxgc.RefusedException;

/**
 * Catches SIGHUP. {@code sun.misc.Signal} is reached by reflection because javac warns of any
 * mention of it.
 */
final class HangUp {
  private HangUp() {}

  /**
   * Has the action run at each SIGHUP. Returns false if the process was started with the signal
   * ignored: the JVM then leaves it so.
   */
  static boolean handle(Runnable action) {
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
      Object before =
          signal
              .getMethod("handle", signal, handler)
              .invoke(null, signal.getConstructor(String.class).newInstance("HUP"), proxy);
      return !handler.getField("SIG_IGN").get(null).equals(before);
    } catch (ReflectiveOperationException missing) {
      throw new RefusedException(
          "this Java cannot catch SIGHUP; it needs the module jdk.unsupported", missing);
    }
  }
}
