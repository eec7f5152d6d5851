package sandboxgc.internal.host;

import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.MountTable;

/**
 * What processes hold at one moment.
 *
 * @param namespaces the mount namespaces other than the collector's
 * @param elsewhere descriptors that lead into no tree to remove, and may be those of devices
 * @param sockets the bound sockets that are not among the references
 * @param fuseConnections by pid, the devices of the FUSE filesystems that it serves. Before Linux
 *     6.16 the kernel does not tell, and each server's set is empty.
 */
public record ProcessSnapshot(
    List<Namespace> namespaces,
    List<Reference> references,
    List<Descriptors> elsewhere,
    List<BoundSocket> sockets,
    Map<Integer, Set<String>> fuseConnections,
    List<Watcher> watchers) {
  /** An inotify descriptor, with its file in {@code /proc/PID/fdinfo}. */
  public record Watcher(int pid, BytePath info) {}

  /** Some of the descriptors that a directory in {@code /proc} lists. */
  public record Descriptors(int pid, BytePath directory, BitSet numbers) {}

  /**
   * A Unix socket whose file is known only by what sock_diag(7) says.
   *
   * @param pids its owners; none, if they are out of sight
   * @param name as it was given to bind(2)
   * @param device the file's superblock
   * @param inode the lower half of the file's number
   */
  public record BoundSocket(List<Integer> pids, BytePath name, long device, int inode) {}

  /**
   * A mount namespace.
   *
   * @param whole false if the table was seen from inside a chroot, so that its paths mean little
   * @param pids its processes; none, if only a mount or a descriptor keeps it
   * @param held whether a process is in it or has it open
   */
  public record Namespace(
      String name, MountTable table, boolean whole, List<Integer> pids, boolean held) {}

  /**
   * A file or directory that a process holds.
   *
   * @param path as the kernel prints it, for the mount it is held through; null if too long to
   *     print
   * @param mountId that mount, or {@link MountTable#UNLISTED} if the kernel does not tell
   * @param namespace the name of the holder's mount namespace
   * @param link the link in {@code /proc} that leads to the file, or to the socket
   * @param socketFile the status of the file that a socket is bound to
   */
  public record Reference(
      int pid,
      Use use,
      Access access,
      @Nullable BytePath path,
      int mountId,
      String namespace,
      BytePath link,
      @Nullable FileStatus socketFile) {
    /** Returns the status of the file, without asking a server. */
    public FileStatus status(HostFiles files) throws SystemException {
      return socketFile == null ? files.cachedStatus(link) : socketFile;
    }
  }

  /** What a process can do to a file through one hold. Where several apply, the last counts. */
  public enum Access {
    READ,
    EXECUTE,
    WRITE
  }

  /** How a process holds a file. */
  public enum Use {
    WORKING_DIRECTORY("as its working directory"),
    ROOT("as its root"),
    EXECUTABLE("as its executable"),
    DESCRIPTOR("open"),
    LOCK("locked"),
    MAPPING("mapped"),
    SOCKET("bound as a socket");

    private final String phrase;

    Use(String phrase) {
      this.phrase = phrase;
    }

    /** Ends the sentence "pid 42 has /path ...". */
    public String phrase() {
      return phrase;
    }
  }
}
