package sandboxgc.cli.internal.socket;

import java.io.IOException;
import java.net.ConnectException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/**
 * The socket's name in the filesystem. The socket is bound under a temporary name and then renamed,
 * so that a client finds it only with its final mode, and with a service behind it.
 */
final class SocketFile implements AutoCloseable {
  private static final int LOCK_EXCLUSIVE_NOW = 2 | 4;
  private static final int TYPE_BITS = 0xf000;
  private static final int SOCKET_TYPE = 0xc000;
  private static final int PRIVATE_MODE = 0600;

  private final BytePath path;
  private final BytePath draft;
  private final Descriptor lock;
  private boolean published;

  /** Takes the name for this daemon. Throws if it is a live socket's, or another kind of file's. */
  SocketFile(BytePath path, HostFiles files) throws IOException {
    this.path = path;
    draft = BytePath.of(path.text() + ".new");
    files.makePrivateDirectory(path.parent());
    requireUnused(path);
    lock =
        Descriptor.open(
            BytePath.of(path.text() + ".lock"), Flags.O_RDWR | Flags.O_CREAT | Flags.O_NOFOLLOW);
    try {
      long locked = Call.FLOCK.invoke(lock.number(), LOCK_EXCLUSIVE_NOW);
      if (Call.is(locked, Errno.EAGAIN)) {
        throw new IOException("another daemon holds " + lock);
      }
      Call.check(locked, "lock", lock);
      requireUnused(draft);
      unlink(draft);
    } catch (IOException failure) {
      lock.close();
      throw failure;
    }
  }

  private static void requireUnused(BytePath name) throws IOException {
    try (Descriptor file = pinSocket(name);
        SocketChannel probe = SocketChannel.open(StandardProtocolFamily.UNIX)) {
      probe.configureBlocking(false);
      probe.connect(UnixDomainSocketAddress.of(name.text()));
      throw new IOException("another process listens there");
    } catch (ConnectException dead) {
      // Its process has ended.
    } catch (SystemException failure) {
      if (failure.errno() != Errno.ENOENT) {
        throw failure;
      }
    }
  }

  private static Descriptor pinSocket(BytePath name) throws IOException {
    Descriptor file = Descriptor.open(name, Flags.O_PATH | Flags.O_NOFOLLOW);
    if ((file.status().mode() & TYPE_BITS) != SOCKET_TYPE) {
      file.close();
      throw new IOException(name + " exists, and is not a socket");
    }
    return file;
  }

  /** Returns where the server must bind. */
  Path draft() {
    return Path.of(draft.text());
  }

  /** Gives the bound socket its mode and its name, in place of a dead one. */
  void publish() throws IOException {
    CallBuffers buffers = CallBuffers.get();
    try (Descriptor socket = pinSocket(draft)) {
      long link = buffers.path(Descriptor.magicLink(socket.number()));
      Call.check(Call.FCHMODAT.invoke(Flags.AT_FDCWD, link, PRIVATE_MODE), "protect", draft);
    }
    Call.check(
        Call.RENAMEAT.invoke(
            Flags.AT_FDCWD, buffers.path(draft), Flags.AT_FDCWD, buffers.secondPath(path)),
        "rename",
        draft);
    published = true;
  }

  /** Removes the name, so that no new client connects. */
  void withdraw() {
    if (published) {
      unlink(path);
    }
    published = false;
  }

  private static void unlink(BytePath name) {
    Call.UNLINKAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(name), 0);
  }

  /** The lock's file stays: without it, two daemons could each lock one of that name. */
  @Override
  public void close() {
    lock.close();
  }
}
