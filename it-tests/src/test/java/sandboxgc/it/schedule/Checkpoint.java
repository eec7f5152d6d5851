package sandboxgc.it.schedule;

import static sandboxgc.it.schedule.Schedulers.await;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import sandboxgc.BytePath;

/**
 * A veto that objects to nothing, and holds up one of the questions. A tree is asked about first
 * when its batch is sorted, and then when its removal has begun.
 */
final class Checkpoint implements Predicate<BytePath> {
  private final AtomicInteger untilStop;
  private final CompletableFuture<Void> arrived = new CompletableFuture<>();
  private final CompletableFuture<Void> opened = new CompletableFuture<>();

  Checkpoint(int question) {
    untilStop = new AtomicInteger(question);
  }

  @Override
  public boolean test(BytePath path) {
    if (untilStop.decrementAndGet() == 0) {
      arrived.complete(null);
      opened.join();
    }
    return false;
  }

  void awaitArrival() throws Exception {
    await(arrived);
  }

  void open() {
    opened.complete(null);
  }
}
