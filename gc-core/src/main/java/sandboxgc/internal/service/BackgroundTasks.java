package sandboxgc.internal.service;

import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Runs work that may wait, each piece on a thread of its own. Every future that this returns is
 * completed, also on close.
 */
final class BackgroundTasks {
  private static final long STOPPING_MILLIS = 1000;

  private final ExecutorService threads =
      Executors.newCachedThreadPool(
          work -> {
            Thread thread = new Thread(work, "sandbox-gc-task");
            thread.setDaemon(true);
            return thread;
          });
  private final Set<CompletableFuture<?>> open = ConcurrentHashMap.newKeySet();

  @SuppressWarnings({"CollectionUndefinedEquality", "FutureReturnValueIgnored"}) // By identity.
  <T> CompletableFuture<T> submit(Supplier<T> work) {
    CompletableFuture<T> future = new CompletableFuture<>();
    open.add(future);
    future.whenComplete((value, failure) -> open.remove(future));
    try {
      threads.execute(
          () -> {
            try {
              future.complete(work.get());
            } catch (RuntimeException | Error failure) {
              future.completeExceptionally(
                  threads.isShutdown() ? new CancellationException() : failure);
            }
          });
    } catch (RejectedExecutionException closing) {
      future.cancel(false);
    }
    return future;
  }

  void interrupt() {
    threads.shutdownNow();
  }

  void awaitBriefly() {
    try {
      threads.awaitTermination(STOPPING_MILLIS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
  }

  /** Gives up on the work that has not ended, which may be stuck in the kernel. */
  void cancelFutures() {
    open.forEach(future -> future.cancel(false));
  }
}
