package sandboxgc.internal.service;

import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Work that may wait, each piece on a thread of its own. Every answer that it owes ends. */
final class BackgroundTasks {
  private final ExecutorService threads;
  private final Set<Runnable> cancellations = ConcurrentHashMap.newKeySet();

  BackgroundTasks(ThreadFactory factory) {
    threads = Executors.newCachedThreadPool(factory);
  }

  /** Throws {@link RejectedExecutionException} after {@link #interrupt}. */
  void start(Runnable work) {
    threads.execute(work);
  }

  <T> CompletableFuture<T> answer(Supplier<T> work) {
    CompletableFuture<T> answer = new CompletableFuture<>();
    Runnable cancel = () -> answer.cancel(false);
    cancellations.add(cancel);
    try {
      start(
          () -> {
            try {
              answer.complete(work.get());
            } catch (RuntimeException | Error failure) {
              answer.completeExceptionally(
                  threads.isShutdown() ? new CancellationException() : failure);
            }
            cancellations.remove(cancel);
          });
    } catch (RejectedExecutionException closing) {
      cancel.run();
    }
    return answer;
  }

  void interrupt() {
    threads.shutdownNow();
  }

  void await(long nanos) throws InterruptedException {
    threads.awaitTermination(nanos, TimeUnit.NANOSECONDS);
  }

  /** Gives up on the work that has not ended, which may be stuck in the kernel. */
  void cancelAnswers() {
    cancellations.forEach(Runnable::run);
  }
}
