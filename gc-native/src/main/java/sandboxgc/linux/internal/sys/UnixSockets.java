package sandboxgc.linux.internal.sys;

import java.nio.ByteBuffer;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/** What the JDK cannot do with a Unix socket. */
public final class UnixSockets {
  private static final short AF_UNIX = 1;
  private static final int SOCK_DGRAM = 2;
  private static final int MOST_NAME_BYTES = 108;

  private static final int SOL_SOCKET = 1;
  private static final int SO_PEERCRED = 17;
  private static final int UCRED_BYTES = 12;
  private static final int POLLHUP = 0x10;

  /** Who connected. The pid is 0 if that process is outside our pid namespace. */
  public record Credentials(int pid, int userId) {}

  private UnixSockets() {}

  public static Credentials peerOf(int socket) throws SystemException {
    Buffer ucred = CallBuffers.get().structure();
    ByteBuffer fields = ucred.zeroed(2).putInt(UCRED_BYTES, UCRED_BYTES);
    Call.check(
        Call.GETSOCKOPT.invoke(
            socket, SOL_SOCKET, SO_PEERCRED, ucred.address(), ucred.address() + UCRED_BYTES),
        "identify",
        "the peer");
    return new Credentials(fields.getInt(0), fields.getInt(4));
  }

  /** Returns whether the peer has closed its end. One that has only stopped writing has not. */
  public static boolean hasHungUp(int socket) {
    // A struct pollfd, and then a struct timespec of zero.
    Buffer pollfd = CallBuffers.get().structure();
    ByteBuffer fields = pollfd.zeroed(3).putInt(0, socket);
    return Call.PPOLL.invoke(pollfd.address(), 1, pollfd.address() + Long.BYTES) > 0
        && (fields.getShort(6) & POLLHUP) != 0;
  }

  /** Sends one datagram. An address that starts with "@" is in the abstract namespace. */
  public static void sendDatagram(BytePath address, byte[] message) throws SystemException {
    byte[] name = address.bytes();
    if (name.length > MOST_NAME_BYTES) {
      throw new SystemException("connect to", address, Errno.ENAMETOOLONG);
    }
    if (address.text().startsWith("@")) {
      name[0] = 0;
    }
    try (Descriptor socket =
        new Descriptor(Call.SOCKET.invoke(AF_UNIX, SOCK_DGRAM | Flags.O_CLOEXEC, 0), address)) {
      Buffer sockaddr = CallBuffers.get().structure();
      sockaddr.bytes().putShort(0, AF_UNIX).put(Short.BYTES, name);
      Call.check(
          Call.CONNECT.invoke(
              socket.number(), sockaddr.address(), Short.BYTES + (long) name.length),
          "connect to",
          address);
      socket.write(message);
    }
  }
}
