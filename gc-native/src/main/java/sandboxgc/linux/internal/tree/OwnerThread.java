package sandboxgc.linux.internal.tree;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Owner;
import sandboxgc.internal.host.RootAccess;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Stat;

/**
 * The {@link Owner}. The raw system calls change the user of this thread alone, and only for files:
 * the user cannot signal or trace it. A thread or process that it started would inherit that user,
 * so it starts none.
 */
final class OwnerThread implements Owner {
  /** Work on that thread. */
  @FunctionalInterface
  interface Work<T> {
    @Nullable T run() throws SystemException;
  }

  private final ExecutorService thread =
      Executors.newSingleThreadExecutor(
          loop -> {
            Thread owner = new Thread(loop, "sandbox-gc-owner");
            owner.setDaemon(true);
            return owner;
          });

  private OwnerThread() {}

  /** Takes the user and group of a directory, but never those of root. */
  static OwnerThread of(Descriptor directory) throws SystemException {
    Stat stat = CallBuffers.get().stat();
    Call.check(stat.load(directory.number(), 0), "examine", directory);
    int user = stat.toStatus().owner();
    int group = stat.group() == 0 ? RootAccess.NOBODY : stat.group();
    OwnerThread owner = new OwnerThread();
    if (user == 0 || !owner.call(() -> become(user, group))) {
      owner.close();
      throw new SystemException("work as the owner of", directory, Errno.EPERM);
    }
    return owner;
  }

  /** These calls report no error, but the second of each returns what the first has set. */
  private static boolean become(int user, int group) {
    Call.SETFSGID.invoke(group);
    Call.SETFSUID.invoke(user);
    return Call.SETGROUPS.invoke(0, 0) == 0
        && (int) Call.SETFSGID.invoke(group) == group
        && (int) Call.SETFSUID.invoke(user) == user;
  }

  /** Like {@link #ask}, for work that always has a result. */
  <T> T call(Work<T> work) throws SystemException {
    return requireNonNull(ask(work));
  }

  /** Does the work, and waits for it. A failure is handed over, so the thread is never replaced. */
  <T> @Nullable T ask(Work<T> work) throws SystemException {
    // The name tells other collectors in which mount a worker is stuck.
    String name = Thread.currentThread().getName();
    Supplier<Optional<T>> named =
        () -> {
          Thread.currentThread().setName(name);
          try {
            return Optional.ofNullable(work.run());
          } catch (SystemException failure) {
            throw new CompletionException(failure);
          }
        };
    try {
      return CompletableFuture.supplyAsync(named, thread).join().orElse(null);
    } catch (CompletionException wrapped) {
      if (wrapped.getCause() instanceof SystemException failure) {
        throw failure;
      }
      if (wrapped.getCause() instanceof Error error) {
        throw error;
      }
      throw wrapped.getCause() instanceof RuntimeException unchecked ? unchecked : wrapped;
    }
  }

  @Override
  public Directory in(Directory directory) {
    return directory instanceof OpenDirectory open ? new OwnersDirectory(open, this) : directory;
  }

  @Override
  public void close() {
    thread.shutdown();
  }
}
