package sandboxgc.it.torture;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/**
 * Runs a hook before each call of the collector to the machine, and before each entry is deleted.
 */
final class HostProxy implements InvocationHandler {
  interface Hook {
    void before(Method call) throws SystemException;
  }

  private final Object real;
  private final Hook hook;

  private HostProxy(Object real, Hook hook) {
    this.real = real;
    this.hook = hook;
  }

  static Host around(Host host, Hook hook) {
    return (Host) wrap(Host.class, host, hook);
  }

  private static Object wrap(Class<?> type, Object real, Hook hook) {
    return Proxy.newProxyInstance(
        type.getClassLoader(), new Class<?>[] {type}, new HostProxy(real, hook));
  }

  @Override
  public Object invoke(Object proxy, Method call, Object[] arguments) throws Throwable {
    hook.before(call);
    for (int i = 0; i < call.getParameterCount(); i++) {
      if (arguments[i] instanceof Directory) {
        arguments[i] = ((HostProxy) Proxy.getInvocationHandler(arguments[i])).real;
      } else if (arguments[i] instanceof Deletion) {
        arguments[i] = wrap(Deletion.class, arguments[i], hook);
      }
    }
    try {
      Object result = call.invoke(real, arguments);
      Class<?> type = call.getReturnType();
      boolean ofTheMachine =
          type.isInterface() && type.getPackageName().equals(Host.class.getPackageName());
      return ofTheMachine && result != null ? wrap(type, result, hook) : result;
    } catch (InvocationTargetException thrown) {
      throw thrown.getCause();
    }
  }
}
