package sandboxgc.linux.internal.proc;

import java.lang.ref.WeakReference;
import java.util.Arrays;
import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Reads mountinfo files. */
public final class MountTables {
  private static final int MOST_READS = 3;
  private static final short POLLPRI = 2;

  private final BytePath path;
  private byte[] lastContent = new byte[0];
  private WeakReference<MountTable> lastTable = new WeakReference<>(null);

  /** Makes a reader for a file that is read again and again. */
  public MountTables(BytePath path) {
    this.path = path;
  }

  /** Reads the file afresh, but does not parse it again if it is as it was. */
  public MountTable current() throws SystemException {
    byte[] content;
    try (Descriptor file = Descriptor.open(path, Flags.O_RDONLY)) {
      content = content(file);
    }
    synchronized (this) {
      MountTable table = Arrays.equals(content, lastContent) ? lastTable.get() : null;
      if (table == null) {
        table = MountInfo.parse(content, path.toString());
        lastContent = content;
        lastTable = new WeakReference<>(table);
      }
      return table;
    }
  }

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
    return MountInfo.parse(content(file), file.toString());
  }

  static byte[] content(Descriptor file) throws SystemException {
    byte[] table = file.readAll(MountInfo.MOST_BYTES);
    for (int reads = 1; reads < MOST_READS && hasChanged(file); reads++) {
      Call.check(Call.LSEEK.invoke(file.number(), 0, 0), "rewind", file);
      table = file.readAll(MountInfo.MOST_BYTES);
    }
    return table;
  }

  private static boolean hasChanged(Descriptor file) {
    Buffer poll = CallBuffers.get().structure();
    // A struct pollfd, and after it a timeout of zero.
    poll.zeroed(3).putInt(0, file.number()).putShort(4, POLLPRI);
    return Call.PPOLL.invoke(poll.address(), 1, poll.address() + 8) > 0;
  }
}
