package sandboxgc.linux.internal.proc;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.ProcessSnapshot.Access;
import sandboxgc.internal.host.ProcessSnapshot.BoundSocket;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.ForeignTables;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Stat;

/**
 * Finds the files that the Unix sockets of a {@link ProcessScan} are bound to.
 *
 * <p>A socket keeps its file as a descriptor does, and SIOCUNIXFILE opens that very file, whatever
 * has become of the name. That takes a copy of the socket (Linux 5.6) and CAP_NET_ADMIN. Failing
 * that, {@link SocketDiagnostics} gives the name as it was written, and the inode.
 */
final class Sockets {
  private static final String KIND = "socket:[";
  private static final BytePath PROTOCOL = BytePath.of("system.sockprotoname");
  private static final int PIDFD_THREAD = 0x80;

  private record SocketFile(@Nullable BytePath path, int mountId, @Nullable FileStatus status) {}

  private final References references;
  private final ForeignTables tables;
  private final Map<Long, Optional<SocketFile>> answered = new HashMap<>();
  private final Map<Long, List<Integer>> ownersOfUnanswered = new HashMap<>();

  /** The network namespaces of those owners: a link to each, by name. */
  private final Map<BytePath, BytePath> networks = new HashMap<>();

  Sockets(References references, ForeignTables tables) {
    this.references = references;
    this.tables = tables;
  }

  static boolean isSocket(BytePath target) {
    return target.text().startsWith(KIND);
  }

  /** Takes a descriptor of a task; {@code socket} is what its link says. */
  void note(int pid, BytePath task, BytePath link, BytePath socket, String namespace)
      throws SystemException {
    long inode = Long.parseLong(socket.text(), KIND.length(), socket.length() - 1, 10);
    if (!answered.containsKey(inode)) {
      if (!mayBeUnix(link)) {
        return;
      }
      try {
        answered.put(
            inode,
            fileOf(pid, task, link, socket)
                .filter(file -> !tables.liesElsewhere(file.mountId(), file.path())));
      } catch (SystemException refusedOrClosed) {
        ownersOfUnanswered.computeIfAbsent(inode, any -> new ArrayList<>(1)).add(pid);
        noteNetwork(task.resolve("ns/net"));
        return;
      }
    }
    SocketFile file = requireNonNull(answered.get(inode)).orElse(null);
    if (file != null) {
      references.add(
          new Reference(
              pid,
              Use.SOCKET,
              Access.READ,
              file.path(),
              file.mountId(),
              namespace,
              link,
              file.status()));
    }
  }

  private void noteNetwork(BytePath link) throws SystemException {
    BytePath name = ProcFiles.target(link);
    if (name != null) {
      networks.put(name, link);
    }
  }

  /** The protocol is called UNIX or UNIX-STREAM. */
  private static boolean mayBeUnix(BytePath link) {
    CallBuffers buffers = CallBuffers.get();
    Buffer name = buffers.structure();
    long length =
        Call.GETXATTR.invoke(
            buffers.path(link), buffers.secondPath(PROTOCOL), name.address(), name.size());
    return length < 0
        ? !Call.is(length, Errno.ENOENT)
        : BytePath.of(name.copy(0, (int) length)).text().startsWith("UNIX");
  }

  private static Optional<SocketFile> fileOf(int pid, BytePath task, BytePath link, BytePath socket)
      throws SystemException {
    int tid = Integer.parseInt(task.name().text());
    int number = Integer.parseInt(link.name().text());
    try (Descriptor owner =
            new Descriptor(Call.PIDFD_OPEN.invoke(tid, tid == pid ? 0 : PIDFD_THREAD), task);
        Descriptor copy =
            new Descriptor(Call.PIDFD_GETFD.invoke(owner.number(), number, 0), link)) {
      // The number may have been reused, and to another file the ioctl means something else.
      if (!socket.equals(ProcFiles.target(linkTo(copy)))) {
        throw new SystemException("copy", link, Errno.EBADF);
      }
      long opened = Call.IOCTL.invoke(copy.number(), Flags.SIOCUNIXFILE);
      if (Call.is(opened, Errno.ENOENT)) {
        return Optional.empty();
      }
      try (Descriptor file = new Descriptor(opened, link)) {
        BytePath path = ProcFiles.target(linkTo(file));
        Stat stat = CallBuffers.get().stat();
        FileStatus status =
            stat.load(file.number(), Flags.AT_STATX_DONT_SYNC) == 0 ? stat.toStatus() : null;
        return Optional.of(
            new SocketFile(
                path != null && path.isAbsolute() ? path : null, file.mountId(), status));
      }
    }
  }

  private static BytePath linkTo(Descriptor descriptor) {
    return BytePath.of(Descriptor.magicLink(descriptor.number()));
  }

  /**
   * Returns the bound sockets that gave no {@link Reference}.
   *
   * @param ownersOutOfSight whether there may be processes that the scan could not read
   */
  List<BoundSocket> others(boolean ownersOutOfSight) throws SystemException {
    List<BoundSocket> found = new ArrayList<>();
    if (!ownersOutOfSight && ownersOfUnanswered.isEmpty()) {
      return found;
    }
    List<SocketDiagnostics.Entry> entries = new ArrayList<>(SocketDiagnostics.list(null));
    networks.remove(ProcFiles.target(BytePath.of("/proc/self/ns/net")));
    for (BytePath network : networks.values()) {
      entries.addAll(SocketDiagnostics.list(network));
    }
    for (SocketDiagnostics.Entry entry : entries) {
      List<Integer> owners = ownersOfUnanswered.getOrDefault(entry.socket(), List.of());
      if (!answered.containsKey(entry.socket()) && (ownersOutOfSight || !owners.isEmpty())) {
        found.add(new BoundSocket(owners, entry.name(), entry.device(), entry.inode()));
      }
    }
    return found;
  }
}
