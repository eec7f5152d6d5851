package sandboxgc.linux.internal.mount;

import java.util.function.Consumer;
import java.util.function.Supplier;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;

/** Passes beats on from a thread that must start no other: it takes no help, and sends no probe. */
record LoneHeartbeat(Heartbeat worker) implements Heartbeat {
  @Override
  public void beat() {
    worker.beat();
  }

  @Override
  public void at(String activity, BytePath path) {
    worker.at(activity, path);
  }

  @Override
  public void inside(String activity, BytePath path) {
    worker.at(activity, path);
  }

  @Override
  public void sleep(long nanos) {
    worker.sleep(nanos);
  }

  @Override
  public <T> T excused(Supplier<T> wait) {
    return worker.excused(wait);
  }

  @Override
  public boolean hasSpareWorker() {
    return false;
  }

  @Override
  public void askForHelp(Consumer<Heartbeat> help) {}
}
