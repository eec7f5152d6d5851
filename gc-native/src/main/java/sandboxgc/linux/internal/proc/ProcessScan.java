package sandboxgc.linux.internal.proc;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;

/**
 * One pass over {@code /proc}. It reads links and fdinfo, and never looks into the files that they
 * name.
 */
final class ProcessScan {
  private static final BytePath PROC = BytePath.of("/proc");
  private static final BytePath TOO_LONG = BytePath.of("(too long)");
  private static final int MOST_LISTINGS = 3;
  private static final int KCMP_FILES = 2;
  private static final int KCMP_FS = 3;

  private final Heartbeat heartbeat;
  private final Namespaces namespaces;
  private final Mappings mappings = new Mappings();
  private final List<Reference> references = new ArrayList<>();

  ProcessScan(Heartbeat heartbeat) throws SystemException {
    this.heartbeat = heartbeat;
    namespaces = new Namespaces(heartbeat);
  }

  ProcessSnapshot run(MountTable own) throws SystemException {
    Set<BytePath> seen = new HashSet<>();
    // A holder can fork and exit during the pass, so newcomers are looked at too.
    boolean newcomers = true;
    for (int listing = 0; newcomers && listing < MOST_LISTINGS; listing++) {
      newcomers = false;
      for (BytePath pid : ProcFiles.numbered(PROC, heartbeat)) {
        if (seen.add(pid)) {
          newcomers = true;
          scanProcess(Integer.parseInt(pid.text()), PROC.resolve(pid));
        }
      }
    }
    return new ProcessSnapshot(namespaces.foreign(own), references);
  }

  /**
   * A thread can have a directory or descriptors of its own, and a leader that has exited shows
   * nothing.
   */
  private void scanProcess(int pid, BytePath process) throws SystemException {
    heartbeat.inside("read", process);
    int first = 0;
    List<BytePath> firstDescriptors = List.of();
    for (BytePath thread : ProcFiles.numberedUnlessGone(process.resolve("task"), heartbeat)) {
      int tid = Integer.parseInt(thread.text());
      long sameFiles = first == 0 ? 1 : Call.KCMP.invoke(first, tid, KCMP_FILES);
      if (sameFiles == 0 && Call.KCMP.invoke(first, tid, KCMP_FS) == 0) {
        continue;
      }
      // Unlike /proc/PID/task/TID, /proc/TID has map_files.
      BytePath task = PROC.resolve(thread);
      String namespace = namespaces.note(pid, task);
      if (namespace == null) {
        continue;
      }
      addLink(pid, Use.WORKING_DIRECTORY, task.resolve("cwd"), namespace);
      addLink(pid, Use.ROOT, task.resolve("root"), namespace);
      List<BytePath> descriptors =
          sameFiles == 0 ? List.of() : ProcFiles.numberedUnlessGone(task.resolve("fd"), heartbeat);
      // Without kcmp(2), tables with the same numbers are taken for one table.
      if (sameFiles > 0 || !descriptors.equals(firstDescriptors)) {
        for (BytePath descriptor : descriptors) {
          addDescriptor(pid, task, descriptor, namespace);
        }
      }
      if (first == 0) {
        first = tid;
        firstDescriptors = descriptors;
        addLink(pid, Use.EXECUTABLE, task.resolve("exe"), namespace);
        mappings.scan(pid, task, namespace, references::add);
      }
    }
  }

  private void addLink(int pid, Use use, BytePath link, String namespace) throws SystemException {
    BytePath target = target(link);
    Integer mountId = target == null ? null : ProcFiles.mountIdBehind(link);
    if (target != null && mountId != null) {
      add(pid, use, target, mountId, namespace, link);
    }
  }

  private void addDescriptor(int pid, BytePath task, BytePath descriptor, String namespace)
      throws SystemException {
    heartbeat.beat();
    BytePath link = task.resolve("fd").resolve(descriptor);
    BytePath target = target(link);
    if (target == null) {
      return;
    }
    if (!target.isAbsolute() && !target.equals(TOO_LONG)) {
      namespaces.notePin(target, link);
      return;
    }
    String info =
        ProcFiles.unlessGone(() -> Descriptor.readInfo(task.resolve("fdinfo").resolve(descriptor)));
    if (info != null) {
      add(
          pid,
          info.contains(" FLOCK ") ? Use.LOCK : Use.DESCRIPTOR,
          target,
          Descriptor.mountIdIn(info),
          namespace,
          link);
    }
  }

  private void add(
      int pid, Use use, BytePath target, int mountId, String namespace, BytePath link) {
    references.add(
        new Reference(pid, use, target.isAbsolute() ? target : null, mountId, namespace, link));
  }

  private static @Nullable BytePath target(BytePath link) throws SystemException {
    try {
      return ProcFiles.unlessGone(() -> Descriptor.readLink(link));
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENAMETOOLONG) {
        return TOO_LONG;
      }
      throw failure;
    }
  }
}
