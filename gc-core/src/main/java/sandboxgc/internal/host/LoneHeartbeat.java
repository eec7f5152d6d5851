package sandboxgc.internal.host;

import java.util.function.Consumer;
import java.util.function.Supplier;
import sandboxgc.BytePath;

/**
 * Passes beats on from a thread that must start no other: it takes no help, and sends no probe.
 *
 * @param namesActivities if false, a timeout is reported with the activity and the mount that the
 *     worker itself named last
 */
public record LoneHeartbeat(Heartbeat worker, boolean namesActivities) implements Heartbeat {
  @Override
  public void beat() {
    worker.beat();
  }

  @Override
  public void at(String activity, BytePath path) {
    if (namesActivities) {
      worker.at(activity, path);
    } else {
      worker.beat();
    }
  }

  @Override
  public void inside(String activity, BytePath path) {
    at(activity, path);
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
