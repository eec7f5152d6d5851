package sandboxgc.linux.internal.proc;

import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;

/** A thread that joins a namespace, makes one system call there, and ends. */
final class Visitor {
  private static final int CLONE_FS = 0x200;

  private Visitor() {}

  /** Returns the result of the call, or the error number negated. */
  static long callIn(Descriptor namespace, int kind, LongSupplier call) {
    return CompletableFuture.supplyAsync(
            () -> {
              long result = Call.UNSHARE.invoke(CLONE_FS);
              result = result < 0 ? result : Call.SETNS.invoke(namespace.number(), kind);
              return result < 0 ? result : call.getAsLong();
            },
            visit -> new Thread(visit, "sandbox-gc-visitor").start())
        .join();
  }
}
