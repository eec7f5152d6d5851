package sandboxgc.linux.internal.sys;

import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/** What the JDK cannot do with a Unix socket. */
public final class UnixSockets {
  private static final short AF_UNIX = 1;
  private static final int SOCK_DGRAM = 2;
  private static final int MOST_NAME_BYTES = 108;

  private UnixSockets() {}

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
