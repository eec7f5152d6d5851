package sandboxgc.linux.internal;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.ControlFiles;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.LoopDevice;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.Processes;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.cgroupfs.LinuxControlFiles;
import sandboxgc.linux.internal.kube.ApiServer;
import sandboxgc.linux.internal.mount.LinuxMounts;
import sandboxgc.linux.internal.proc.Bash;
import sandboxgc.linux.internal.proc.LinuxLoopDevice;
import sandboxgc.linux.internal.proc.LinuxProcesses;
import sandboxgc.linux.internal.proc.MountTables;
import sandboxgc.linux.internal.sys.Abi;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Invocation;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Self;
import sandboxgc.linux.internal.sys.Stat;
import sandboxgc.linux.internal.tree.LinuxFiles;

/** The machine that this process runs on. */
public final class LinuxHost implements Host {
  private static final int CAP_DAC_OVERRIDE = 1;
  private static final int CAP_FOWNER = 3;
  private static final int CAP_SYS_ADMIN = 21;
  // The kernel gives the first namespaces fixed inode numbers.
  private static final BytePath FIRST_PID_NAMESPACE = BytePath.of("pid:[4026531836]");
  private static final BytePath FIRST_USER_NAMESPACE = BytePath.of("user:[4026531837]");

  private final Shell shell = new Bash();
  private final MountTables ownMounts = new MountTables(BytePath.of("/proc/self/mountinfo"));
  private final Lookup lookup = Lookup.probe();
  private final LinuxFiles files = new LinuxFiles(lookup);
  private final Mounts mounts = new LinuxMounts(lookup);
  private final ControlFiles controls = new LinuxControlFiles(lookup);
  private final Processes processes = new LinuxProcesses();
  private final int userId = Self.userId();
  private final boolean mayUnmount = Self.hasCapability(CAP_SYS_ADMIN);
  private final boolean overridesPermissions =
      Self.hasCapability(CAP_DAC_OVERRIDE) && Self.hasCapability(CAP_FOWNER);

  private final Map<String, BytePath> environment =
      Collections.unmodifiableMap(Invocation.environment());

  private LinuxHost() {}

  /**
   * Loads the native code.
   *
   * @throws RefusedException if this machine is not supported
   */
  public static LinuxHost create() {
    Abi.load();
    return new LinuxHost();
  }

  /** Returns whether openat2(2) guards the walks, rather than the slower check of mount ids. */
  public boolean usesOpenat2() {
    return lookup.usesOpenat2();
  }

  @Override
  public MountTable mountTable() {
    try {
      return ownMounts.current();
    } catch (SystemException failure) {
      throw new RefusedException(
          failure.getMessage() + "; nothing is safe to remove without the mount table", failure);
    }
  }

  @Override
  public boolean mayUnmount() {
    return mayUnmount;
  }

  @Override
  public boolean overridesPermissions() {
    return overridesPermissions;
  }

  @Override
  public ProcessView processView() {
    if (!isInNamespace("pid", FIRST_PID_NAMESPACE)
        || (userId() == 0 && !Self.mayReadAllProcesses())
        || !isRootListed()) {
      return ProcessView.PARTIAL;
    }
    if (userId() != 0 || !isInNamespace("user", FIRST_USER_NAMESPACE)) {
      return ProcessView.ONE_USER;
    }
    return ProcessView.ofRoot(files);
  }

  /** In a chroot on a plain directory it is not, so no mount can be traced to a file there. */
  private boolean isRootListed() {
    CallBuffers buffers = CallBuffers.get();
    Stat stat = buffers.stat();
    long result = stat.load(Flags.AT_FDCWD, buffers.path("/"), Flags.AT_STATX_DONT_SYNC);
    return (result == 0 && stat.knowsMount())
        ? stat.isMountRoot()
        : mountTable().root().id() != MountTable.UNLISTED;
  }

  private boolean isInNamespace(String kind, BytePath name) {
    try {
      return name.equals(files.readLink(BytePath.of("/proc/self/ns/" + kind)));
    } catch (SystemException failure) {
      // A kernel without this kind of namespace has no such link.
      return failure.errno() == Errno.ENOENT;
    }
  }

  @Override
  public Duration uptime() {
    return Self.uptime();
  }

  @Override
  public int userId() {
    return userId;
  }

  @Override
  public long descriptorLimit() {
    return Self.descriptorLimit();
  }

  @Override
  public @Nullable BytePath variable(String name) {
    return environment.get(name);
  }

  public Map<String, BytePath> environment() {
    return environment;
  }

  @Override
  public HostFiles files() {
    return files;
  }

  @Override
  public Mounts mounts() {
    return mounts;
  }

  @Override
  public Processes processes() {
    return processes;
  }

  @Override
  public List<LoopDevice> loopDevices(Heartbeat heartbeat) throws SystemException {
    return LinuxLoopDevice.attached(heartbeat);
  }

  @Override
  public ControlFiles controls() {
    return controls;
  }

  @Override
  public Shell shell() {
    return shell;
  }

  @Override
  public Shell.Ended podsOnNode(
      String node, boolean cached, Duration timeout, Heartbeat heartbeat) {
    return new ApiServer(files, environment, ApiServer.SERVICE_ACCOUNT, timeout, heartbeat)
        .podsOn(node, cached);
  }
}
