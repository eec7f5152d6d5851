package sandboxgc.internal.service;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Entry;

/**
 * The futures of the deadlines that this process has set. They are completed outside the lock,
 * since that runs callers' code.
 */
final class DeadlineFutures {
  private record Awaited(Entry entry, CompletableFuture<Result> future) {}

  private final Map<BytePath, Awaited> byPath = new HashMap<>();
  private boolean closed;

  /**
   * Stores an entry and tracks it in one step, so that no batch can end it in between. Returns its
   * future.
   */
  CompletableFuture<Result> make(Supplier<Entry> store) {
    CompletableFuture<Result> future = new CompletableFuture<>();
    Awaited replaced;
    synchronized (this) {
      if (closed) {
        throw new IllegalStateException("the scheduler is closed");
      }
      Entry entry = store.get();
      replaced = byPath.put(entry.path(), new Awaited(entry, future));
    }
    if (replaced != null) {
      replaced.future().cancel(false);
    }
    return future;
  }

  /** Completes an entry's future, or cancels it if there is no result. */
  void end(Entry entry, @Nullable Result result) {
    Awaited awaited;
    synchronized (this) {
      awaited = byPath.get(entry.path());
      if (awaited == null || awaited.entry().id() != entry.id()) {
        return;
      }
      byPath.remove(entry.path());
    }
    if (result == null) {
      awaited.future().cancel(false);
    } else {
      awaited.future().complete(result);
    }
  }

  synchronized @Nullable Entry entryOf(BytePath path) {
    Awaited awaited = byPath.get(path);
    return awaited == null ? null : awaited.entry();
  }

  synchronized List<Entry> entries() {
    return byPath.values().stream().map(Awaited::entry).toList();
  }

  void close() {
    synchronized (this) {
      closed = true;
    }
    entries().forEach(entry -> end(entry, null));
  }
}
