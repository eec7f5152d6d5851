package sandboxgc.cli.internal.socket;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.eclipse.jetty.io.EndPoint;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Caller;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;
import sandboxgc.linux.internal.sys.UnixSockets;

/** The process at the other end of a connection. */
record Peer(EndPoint endPoint, int descriptor, UnixSockets.Credentials credentials, Host host) {
  // The JDK tells the peer's user by name, and not its pid. The launcher exports this package.
  private static final String JDK_CHANNELS = "sun.nio.ch";

  private static final String UNSEEN = "cannot tell what the process that connected sees: ";

  static void requireAccessToDescriptors() throws IOException {
    if (!Object.class.getModule().isExported(JDK_CHANNELS, Peer.class.getModule())) {
      throw new IOException("Java needs --add-exports=java.base/" + JDK_CHANNELS + "=ALL-UNNAMED");
    }
  }

  static Peer at(EndPoint endPoint, Host host) throws IOException {
    try {
      Method getter = Class.forName(JDK_CHANNELS + ".SelChImpl").getMethod("getFDVal");
      int descriptor = (Integer) getter.invoke(endPoint.getTransport());
      return new Peer(endPoint, descriptor, UnixSockets.peerOf(descriptor), host);
    } catch (ReflectiveOperationException unsupported) {
      throw new IOException("this Java does not tell a socket's descriptor", unsupported);
    }
  }

  boolean isTrusted() {
    return credentials.userId() == 0 || credentials.userId() == host.userId();
  }

  Caller calling(Route route) {
    return Caller.ofPeer(
        host, credentials.pid(), credentials.userId(), route.method + " " + route.path);
  }

  boolean hasHungUp() {
    return !endPoint.isOpen() || UnixSockets.hasHungUp(descriptor);
  }

  /**
   * Throws {@link RefusedException} unless each path leads to the same place for the peer and us.
   */
  void requireSamePaths(List<BytePath> paths, Workers workers) {
    HostFiles files = host.files();
    try {
      if (paths.isEmpty() || sharesView(files)) {
        return;
      }
    } catch (SystemException failure) {
      throw unseen(failure);
    }
    FilesystemView ours = new FilesystemView(files, BytePath.ROOT);
    FilesystemView theirs = new FilesystemView(files, theirs("root"));
    List<StepResult<Boolean>> same =
        workers.map(paths, (path, heartbeat) -> ours.agreesWith(theirs, path, heartbeat));
    for (int i = 0; i < paths.size(); i++) {
      if (!same.get(i).orRefuse()) {
        throw new RefusedException(
            paths.get(i)
                + " is not the same directory for the caller and the daemon, whose mounts or roots differ;"
                + " give a path that both see alike");
      }
    }
  }

  /** Throws {@link RefusedException} unless a pid means the same process for the peer and us. */
  void requireSamePids(String instead) {
    try {
      if (!sharesLink("ns/pid")) {
        throw new RefusedException("the caller is in another pid namespace; give " + instead);
      }
    } catch (SystemException failure) {
      throw unseen(failure);
    }
  }

  private boolean sharesView(HostFiles files) throws SystemException {
    try {
      return sharesLink("ns/mnt")
          && sharesLink("root")
          && files.cachedStatus(theirs("root")).isSameFile(files.cachedStatus(BytePath.ROOT));
    } catch (SystemException failure) {
      // An unprivileged daemon may not follow root's links in /proc. Equal mount ids and mount
      // points show the same view.
      if (failure.errno().isDenied()
          && Arrays.equals(
              files.read(theirs("mountinfo"), MountInfo.MOST_BYTES),
              files.read(ours("mountinfo"), MountInfo.MOST_BYTES))) {
        return true;
      }
      throw failure;
    }
  }

  private boolean sharesLink(String name) throws SystemException {
    return Objects.equals(host.files().readLink(theirs(name)), host.files().readLink(ours(name)));
  }

  private BytePath theirs(String name) {
    if (credentials.pid() == 0) {
      throw new RefusedException(UNSEEN + "it is outside the daemon's pid namespace");
    }
    return BytePath.of("/proc/" + credentials.pid() + "/" + name);
  }

  private static BytePath ours(String name) {
    return BytePath.of("/proc/self/" + name);
  }

  /** If the daemon is only short of descriptors, say, the caller may try again. */
  private static RuntimeException unseen(SystemException failure) {
    return failure.errno().isDenied() || failure.errno().isMissing()
        ? new RefusedException(UNSEEN + failure.getMessage())
        : new UncheckedIOException(UNSEEN + failure.getMessage(), failure);
  }
}
