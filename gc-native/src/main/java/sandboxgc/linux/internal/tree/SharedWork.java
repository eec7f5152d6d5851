package sandboxgc.linux.internal.tree;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Heartbeat;

/**
 * The parts of one tree that wait for a worker, and the helpers that have taken one. The owner, who
 * began the walk, takes what nobody else has, and so never depends on help. Thread-safe.
 */
final class SharedWork {
  private static final long WAIT_MILLIS = 20;

  private final BiConsumer<WorkShare, Heartbeat> helper;
  private final Deque<WorkShare> shares = new ArrayDeque<>();
  private int helpers;
  private boolean wasShared;
  private boolean lost;
  private volatile boolean stopped;

  /** {@code helper} does one share on a spare worker. */
  SharedWork(BiConsumer<WorkShare, Heartbeat> helper) {
    this.helper = helper;
  }

  void offer(WorkShare work, Heartbeat heartbeat) {
    synchronized (this) {
      if (stopped) {
        work.level().close();
        return;
      }
      shares.add(work);
      wasShared = true;
      notifyAll();
    }
    heartbeat.askForHelp(this::help);
  }

  private void help(Heartbeat heartbeat) {
    WorkShare work;
    synchronized (this) {
      work = shares.poll();
      if (work == null) {
        return;
      }
      helpers++;
    }
    boolean finished = false;
    try {
      helper.accept(work, heartbeat);
      finished = true;
    } finally {
      work.level().close();
      synchronized (this) {
        lost |= !finished;
        helpers--;
        notifyAll();
      }
    }
  }

  /** For the owner. Returns null once no share is left and no helper can make another. */
  synchronized @Nullable WorkShare await(Heartbeat heartbeat) {
    // What a helper throws ends the whole step, and then the beat throws. Until it does, the owner
    // must not take the tree for finished.
    while (lost || (shares.isEmpty() && helpers > 0)) {
      heartbeat.beat();
      try {
        wait(WAIT_MILLIS);
      } catch (InterruptedException interrupted) {
        Thread.currentThread().interrupt();
        throw new CancellationException();
      }
    }
    return shares.poll();
  }

  /** Returns whether anything was offered since the last call. */
  synchronized boolean takeWasShared() {
    boolean shared = wasShared;
    wasShared = false;
    return shared;
  }

  /** Drops what waits, and tells the walks to end. */
  synchronized void stop() {
    stopped = true;
    shares.forEach(work -> work.level().close());
    shares.clear();
  }

  boolean isStopped() {
    return stopped;
  }
}
