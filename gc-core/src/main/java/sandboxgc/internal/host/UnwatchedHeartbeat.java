package sandboxgc.internal.host;

import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Supplier;
import sandboxgc.BytePath;

/** The heartbeat of work that nobody watches. An interrupt still ends its sleep. */
final class UnwatchedHeartbeat implements Heartbeat {
  @Override
  public void beat() {}

  @Override
  public void at(String activity, BytePath path) {}

  @Override
  public void inside(String activity, BytePath path) {}

  @Override
  public void sleep(long nanos) {
    long until = System.nanoTime() + nanos;
    do {
      LockSupport.parkNanos(until - System.nanoTime());
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException();
      }
    } while (until - System.nanoTime() > 0);
  }

  @Override
  public <T> T excused(Supplier<T> wait) {
    return wait.get();
  }

  @Override
  public boolean hasSpareWorker() {
    return false;
  }

  @Override
  public void askForHelp(Consumer<Heartbeat> help) {
    help.accept(this);
  }
}
