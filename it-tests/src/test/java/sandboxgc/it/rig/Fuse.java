package sandboxgc.it.rig;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.Library;
import com.sun.jna.Native;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import sandboxgc.BytePath;

/** A FUSE filesystem that answers just long enough for something to be mounted in it. */
public final class Fuse {
  private static final int LOOKUP = 1;
  private static final int INIT = 26;
  private static final int ENOSYS = 38;
  private static final int HEADER = 16;

  /** The C library. */
  public interface C extends Library {
    long read(int descriptor, byte[] buffer, long size);

    long write(int descriptor, byte[] buffer, long size);
  }

  private static final C LIBC = Native.load("c", C.class);

  private Fuse() {}

  /**
   * Binds a volume at {@code target/child}, and then stops answering. Closing the result kills the
   * server.
   */
  public static AutoCloseable hungAround(Rig rig, String target, Path volume) throws Exception {
    int device = Kernel.LIBC.open(Kernel.cString(BytePath.of("/dev/fuse")), 2 | 0x800 | 0x80000, 0);
    assumeTrue(device >= 0, "needs access to /dev/fuse");
    AtomicBoolean open = new AtomicBoolean(true);
    AutoCloseable kill =
        () -> {
          if (open.getAndSet(false)) {
            Kernel.LIBC.close(device);
          }
        };
    rig.afterwards(kill);
    Kernel.mount(
        BytePath.of("stuck"),
        rig.dir(target),
        "fuse",
        0,
        "fd=" + device + ",rootmode=40000,user_id=0,group_id=0");
    CompletableFuture<Void> bound =
        CompletableFuture.runAsync(
            () ->
                Kernel.mount(
                    BytePath.of(volume), rig.path(target + "/child"), "", Kernel.BIND, ""));
    Rig.until(
        () -> {
          answer(device);
          return bound.isDone();
        });
    bound.join();
    return kill;
  }

  /** Every name is the directory with inode 2, and may not be cached. */
  private static void answer(int device) {
    ByteBuffer request = ByteBuffer.allocate(1 << 16).order(ByteOrder.nativeOrder());
    if (LIBC.read(device, request.array(), request.capacity()) < 0) {
      return;
    }
    ByteBuffer reply = ByteBuffer.allocate(HEADER + 128).order(ByteOrder.nativeOrder());
    switch (request.getInt(4)) {
      case INIT -> reply.putInt(HEADER, 7).putInt(HEADER + 4, 22).limit(HEADER + 24);
      case LOOKUP -> reply.putLong(HEADER, 2).putLong(HEADER + 40, 2).putInt(HEADER + 100, 040755);
      default -> reply.putInt(4, -ENOSYS).limit(HEADER);
    }
    reply.putInt(0, reply.limit()).putLong(8, request.getLong(8));
    LIBC.write(device, reply.array(), reply.limit());
  }
}
