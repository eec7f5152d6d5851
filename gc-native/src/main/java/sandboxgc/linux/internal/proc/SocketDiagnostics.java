package sandboxgc.linux.internal.proc;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Lists the Unix sockets of a network namespace that are bound to files, by sock_diag(7). */
final class SocketDiagnostics {
  private static final BytePath SUBJECT = BytePath.of("the list of Unix sockets");
  private static final int CLONE_NEWNET = 0x40000000;
  private static final int AF_UNIX = 1;
  private static final int AF_NETLINK = 16;
  private static final int SOCK_RAW = 3;
  private static final int NETLINK_SOCK_DIAG = 4;
  private static final short SOCK_DIAG_BY_FAMILY = 20;
  private static final short REQUEST_DUMP = 0x301;
  private static final int SHOW_NAME_AND_VFS = 3;
  private static final int UNIX_DIAG_NAME = 0;
  private static final int UNIX_DIAG_VFS = 1;
  private static final int REQUEST_BYTES = 40;
  // A struct nlmsghdr and a struct unix_diag_msg, of 16 bytes each, come before the attributes.
  private static final int SOCKET_INODE = 20;
  private static final int ATTRIBUTES = 32;
  private static final int MINOR_BITS = 20;

  /** A socket, by its own inode, and the file that it is bound to. */
  record Entry(long socket, BytePath name, long device, int inode) {}

  private SocketDiagnostics() {}

  /**
   * Lists the namespace behind a link, or with null our own. Returns nothing if the kernel lacks
   * the interface, or denies it.
   */
  static List<Entry> list(@Nullable BytePath network) throws SystemException {
    try (Descriptor netlink = new Descriptor(network == null ? open() : openIn(network), SUBJECT)) {
      Buffer request = CallBuffers.get().structure();
      request
          .zeroed(REQUEST_BYTES / Long.BYTES)
          .putInt(0, REQUEST_BYTES)
          .putShort(4, SOCK_DIAG_BY_FAMILY)
          .putShort(6, REQUEST_DUMP)
          .put(16, (byte) AF_UNIX)
          .putInt(20, -1) // in every state
          .putInt(28, SHOW_NAME_AND_VFS);
      Call.check(
          Call.WRITE.invoke(netlink.number(), request.address(), REQUEST_BYTES), "read", SUBJECT);
      return readReplies(netlink);
    } catch (SystemException failure) {
      if (ProcFiles.isShortage(failure)) {
        throw failure;
      }
      return List.of();
    }
  }

  private static long open() {
    return Call.SOCKET.invoke(AF_NETLINK, SOCK_RAW | Flags.O_CLOEXEC, NETLINK_SOCK_DIAG);
  }

  private static long openIn(BytePath network) throws SystemException {
    try (Descriptor namespace = Descriptor.open(network, Flags.O_RDONLY)) {
      return Visitor.callIn(namespace, CLONE_NEWNET, SocketDiagnostics::open);
    }
  }

  private static List<Entry> readReplies(Descriptor netlink) throws SystemException {
    List<Entry> entries = new ArrayList<>();
    Buffer data = CallBuffers.get().data();
    ByteBuffer bytes = data.bytes();
    while (true) {
      int end =
          Call.check(
              Call.READ.invoke(netlink.number(), data.address(), data.size()), "read", SUBJECT);
      for (int message = 0; message < end; message += aligned(bytes.getInt(message))) {
        if (bytes.getShort(message + 4) != SOCK_DIAG_BY_FAMILY) {
          // The end of the list, or an error.
          Call.check(bytes.getInt(message + 16), "read", SUBJECT);
          return entries;
        }
        parse(data, message, entries);
      }
    }
  }

  private static void parse(Buffer data, int message, List<Entry> entries) {
    ByteBuffer bytes = data.bytes();
    BytePath name = BytePath.of("");
    int end = message + bytes.getInt(message);
    for (int at = message + ATTRIBUTES; at < end; at += aligned(bytes.getShort(at))) {
      int type = bytes.getShort(at + 2);
      if (type == UNIX_DIAG_NAME) {
        int to = at + 4;
        while (to < at + bytes.getShort(at) && bytes.get(to) != 0) {
          to++;
        }
        name = BytePath.of(data.copy(at + 4, to));
      } else if (type == UNIX_DIAG_VFS) {
        int device = bytes.getInt(at + 8);
        entries.add(
            new Entry(
                Integer.toUnsignedLong(bytes.getInt(message + SOCKET_INODE)),
                name,
                ((long) (device >>> MINOR_BITS) << 32) | (device & ((1 << MINOR_BITS) - 1)),
                bytes.getInt(at + 4)));
      }
    }
  }

  private static int aligned(int length) {
    return (length + 3) & ~3;
  }
}
