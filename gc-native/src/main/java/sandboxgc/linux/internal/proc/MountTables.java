package sandboxgc.linux.internal.proc;

import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Scratch;

/** Reads mountinfo files. */
public final class MountTables {
  private static final int MOST_READS = 3;
  private static final short POLLPRI = 2;

  private MountTables() {}

  public static MountTable read(BytePath file) throws SystemException {
    try (Descriptor table = Descriptor.open(file, Flags.O_RDONLY)) {
      return read(table);
    }
  }

  /**
   * A read can tear while mounts change, so it is repeated. On a machine that never rests, the last
   * one has to do.
   */
  static MountTable read(Descriptor file) throws SystemException {
    byte[] table = file.readAll(MountInfo.MOST_BYTES);
    for (int reads = 1; reads < MOST_READS && hasChanged(file); reads++) {
      Call.check(Call.LSEEK.invoke(file.number(), 0, 0), "rewind", file);
      table = file.readAll(MountInfo.MOST_BYTES);
    }
    return MountInfo.parse(table, file.toString());
  }

  private static boolean hasChanged(Descriptor file) {
    Buffer poll = Scratch.get().structure();
    // A struct pollfd, and after it a timeout of zero.
    poll.zeroed(3).putInt(0, file.number()).putShort(4, POLLPRI);
    return Call.PPOLL.invoke(poll.address(), 1, poll.address() + 8) > 0;
  }
}
