package sandboxgc.cli.internal.socket;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The threads of one route, and the calls that wait for them. So one route cannot starve another.
 */
final class CallQueue {
  private static final long IDLE_THREAD_SECONDS = 30;

  private final int most;
  private final Semaphore places;
  private final ThreadPoolExecutor threads;
  private final Set<Thread> running = new HashSet<>();

  CallQueue(String name, int mostRunning, int mostWaiting) {
    most = mostRunning + mostWaiting;
    places = new Semaphore(most);
    threads =
        new ThreadPoolExecutor(
            mostRunning,
            mostRunning,
            IDLE_THREAD_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            work -> new Thread(work, name));
    threads.allowCoreThreadTimeOut(true);
  }

  /**
   * Has the call run. Throws {@link RejectedExecutionException}, with the reason, if it will not.
   */
  void submit(Runnable call) {
    if (!places.tryAcquire()) {
      throw new RejectedExecutionException(most + " calls of this route are under way already");
    }
    Runnable task = () -> run(call);
    try {
      threads.execute(task);
    } catch (RejectedExecutionException stopped) {
      throw new RejectedExecutionException(Exchange.STOPPING, stopped);
    } catch (OutOfMemoryError noThread) {
      // The task may have been queued first, and must not run once it has been refused.
      threads.remove(task);
      places.release();
      throw new RejectedExecutionException("cannot start a thread", noThread);
    }
  }

  private void run(Runnable call) {
    synchronized (running) {
      running.add(Thread.currentThread());
    }
    try {
      call.run();
    } finally {
      synchronized (running) {
        running.remove(Thread.currentThread());
      }
      places.release();
    }
  }

  void interrupt() {
    synchronized (running) {
      running.forEach(Thread::interrupt);
    }
  }

  /** Takes no more calls, and interrupts those that run. Those that wait still get their turn. */
  void stop() {
    threads.shutdown();
    interrupt();
  }

  void awaitEnd(long deadlineNanos) throws InterruptedException {
    threads.awaitTermination(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
  }
}
