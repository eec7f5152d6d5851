package sandboxgc.it.bench;

import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Runs the callers of a load, each on a thread of its own. */
final class Callers {
  private Callers() {}

  /** Waits for all of them, and throws the first failure. */
  static void runAll(int count, Callable<Void> caller) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(count);
    try {
      for (Future<Void> done : threads.invokeAll(Collections.nCopies(count, caller))) {
        done.get();
      }
    } finally {
      threads.shutdown();
    }
  }
}
