package sandboxgc.linux.internal.cgroupfs;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.internal.host.ControlFiles;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.tree.OpenDirectory;

/** {@link ControlFiles} through system calls. */
public final class LinuxControlFiles implements ControlFiles {
  private static final int MOST_BYTES = 64 << 20;
  private static final int SIGKILL = 9;
  private static final int MOST_PINNED = 16;
  // cgroupfs takes user attributes from Linux 5.7 on, and trusted ones only from root.
  private static final List<String> MARKS = List.of("user.sandbox-gc", "trusted.sandbox-gc");

  private static final List<String> UNIT_MARKS =
      List.of("user.invocation_id", "trusted.invocation_id");

  private final Lookup lookup;

  public LinuxControlFiles(Lookup lookup) {
    this.lookup = lookup;
  }

  private Descriptor open(Directory directory, String name, int flags) throws SystemException {
    return new Descriptor(
        lookup.within(OpenDirectory.descriptorOf(directory), CallBuffers.get().path(name), flags),
        directory.path().resolve(name));
  }

  @Override
  public String read(Directory directory, String name) throws SystemException {
    try (Descriptor file = open(directory, name, Flags.O_RDONLY)) {
      return new String(file.readAll(MOST_BYTES), ISO_8859_1);
    }
  }

  @Override
  public void write(Directory directory, String name, String value) throws SystemException {
    try (Descriptor file = open(directory, name, Flags.O_WRONLY)) {
      file.write(value.getBytes(ISO_8859_1));
    }
  }

  @Override
  public void makeDirectory(Directory parent, BytePath name) throws SystemException {
    Call.check(
        Call.MKDIRAT.invoke(OpenDirectory.descriptorOf(parent), CallBuffers.get().path(name), 0755),
        "create",
        parent.path().resolve(name));
  }

  @Override
  public void removeDirectory(Directory parent, BytePath name) throws SystemException {
    Call.check(
        Call.UNLINKAT.invoke(
            OpenDirectory.descriptorOf(parent), CallBuffers.get().path(name), Flags.AT_REMOVEDIR),
        "remove",
        parent.path().resolve(name));
  }

  @Override
  public boolean mark(Directory directory) {
    return onAnyMark(directory, Call.FSETXATTR, MARKS, 1);
  }

  @Override
  public boolean isMarked(Directory directory) {
    return onAnyMark(directory, Call.FGETXATTR, MARKS, 0);
  }

  @Override
  public boolean belongsToUnit(Directory directory) {
    return onAnyMark(directory, Call.FGETXATTR, UNIT_MARKS, 0);
  }

  /**
   * Both calls take a descriptor, a name, a value and its size. Size 0 only asks if it is there.
   */
  private static boolean onAnyMark(Directory directory, Call call, List<String> names, int size) {
    long opened =
        Descriptor.reopen(
            OpenDirectory.descriptorOf(directory), Flags.O_RDONLY | Flags.O_DIRECTORY);
    if (opened < 0) {
      return false;
    }
    CallBuffers buffers = CallBuffers.get();
    boolean done =
        names.stream()
            .anyMatch(
                name ->
                    call.invoke(
                            opened,
                            buffers.path(name),
                            buffers.secondPath(BytePath.of("1")),
                            size,
                            0)
                        >= 0);
    Call.CLOSE.invoke(opened);
    return done;
  }

  @Override
  public void kill(Collection<Integer> pids, Members members) throws SystemException {
    // A process in another pid namespace is listed as 0, which kill(2) takes for our own process
    // group.
    List<Integer> targets = pids.stream().filter(pid -> pid > 1).toList();
    for (int from = 0; from < targets.size(); from += MOST_PINNED) {
      Map<Integer, Long> pidfds = new LinkedHashMap<>();
      try {
        for (int pid : targets.subList(from, Math.min(targets.size(), from + MOST_PINNED))) {
          pidfds.put(pid, Call.PIDFD_OPEN.invoke(pid, 0));
        }
        pidfds.keySet().stream()
            .filter(pid -> Call.is(requireNonNull(pidfds.get(pid)), Errno.ESRCH))
            .toList()
            .forEach(pidfds::remove);
        signal(pidfds, members.read());
      } finally {
        pidfds.values().stream().filter(pidfd -> pidfd >= 0).forEach(Call.CLOSE::invoke);
      }
    }
  }

  private static void signal(Map<Integer, Long> pidfds, Set<Integer> members)
      throws SystemException {
    for (Map.Entry<Integer, Long> process : pidfds.entrySet()) {
      if (members.contains(process.getKey())) {
        long pidfd = process.getValue();
        long result =
            pidfd >= 0
                ? Call.PIDFD_SEND_SIGNAL.invoke(pidfd, SIGKILL, 0, 0)
                : Call.KILL.invoke(process.getKey(), SIGKILL);
        if (!Call.is(result, Errno.ESRCH)) {
          Call.check(result, "kill", "pid " + process.getKey());
        }
      }
    }
  }
}
