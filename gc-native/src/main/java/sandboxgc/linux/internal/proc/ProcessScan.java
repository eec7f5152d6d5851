package sandboxgc.linux.internal.proc;

import static sandboxgc.linux.internal.proc.ProcFiles.PROC;
import static sandboxgc.linux.internal.proc.ProcFiles.TOO_LONG;
import static sandboxgc.linux.internal.proc.ProcFiles.target;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.ForeignTables;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.OwnDescriptors;
import sandboxgc.linux.internal.sys.Self;

/**
 * One pass over {@code /proc}. It reads links and fdinfo, and never looks into the files that they
 * name.
 */
final class ProcessScan {
  private static final int MOST_LISTINGS = 3;
  private static final int KCMP_VM = 1;
  private static final int KCMP_FILES = 2;
  private static final int KCMP_FS = 3;
  private static final String FUSE_CONNECTION = "\nfuse_connection:\t";

  private final Heartbeat heartbeat;
  private final Namespaces namespaces;
  private final Mappings mappings = new Mappings();
  private final List<Reference> references = new ArrayList<>();
  private final Sockets sockets = new Sockets(references);
  private final Map<Integer, Set<String>> fuseConnections = new HashMap<>();
  private final int self;

  ProcessScan(ForeignTables tables, Heartbeat heartbeat) throws SystemException {
    this.heartbeat = heartbeat;
    namespaces = new Namespaces(tables, heartbeat);
    self = Integer.parseInt(Descriptor.readLink(PROC.resolve("self")).text());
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
    return new ProcessSnapshot(
        namespaces.foreign(own),
        references,
        sockets.others(!Self.mayReadAllProcesses()),
        fuseConnections);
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
      List<BytePath> descriptors = List.of();
      if (pid == self && first == 0) {
        addEmbeddersDescriptors(task, namespace);
      } else if (sameFiles > 0 || (sameFiles < 0 && pid != self)) {
        descriptors =
            isOurFork(pid)
                ? descriptors
                : ProcFiles.numberedUnlessGone(task.resolve("fd"), heartbeat);
      }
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
        // Not "inside": one stuck process does not mean that /proc hangs.
        heartbeat.at("read the mappings of", process);
        mappings.scan(pid, task, namespace, references::add);
        heartbeat.inside("read", process);
      }
    }
  }

  /**
   * Until it has started its program, a child of ours has our memory and copies of our descriptors.
   */
  private boolean isOurFork(int pid) {
    return pid != self && Call.KCMP.invoke(self, pid, KCMP_VM) == 0;
  }

  /** Adds the descriptors of this process, without the collector's own. */
  private void addEmbeddersDescriptors(BytePath task, String namespace) throws SystemException {
    int from = references.size();
    long start = OwnDescriptors.beforeReading(heartbeat);
    for (BytePath descriptor : ProcFiles.numbered(task.resolve("fd"), heartbeat)) {
      if (!OwnDescriptors.wasOursSince(Integer.parseInt(descriptor.text()), start)) {
        addDescriptor(self, task, descriptor, namespace);
      }
    }
    OwnDescriptors.afterReading(heartbeat);
    references
        .subList(from, references.size())
        .removeIf(
            held ->
                OwnDescriptors.wasOursSince(Integer.parseInt(held.link().name().text()), start));
  }

  private void addLink(int pid, Use use, BytePath link, String namespace) throws SystemException {
    BytePath target = target(link);
    Integer mountId = target == null ? null : ProcFiles.mountIdBehind(link);
    // A stale directory cannot be opened, but its link still tells where it is.
    if (target != null && (mountId != null || target.equals(target(link)))) {
      add(pid, use, target, mountId == null ? MountTable.UNLISTED : mountId, namespace, link);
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
      if (Sockets.isSocket(target)) {
        sockets.note(pid, task, link, target, namespace);
      } else {
        namespaces.notePin(target, link);
      }
      return;
    }
    String info =
        ProcFiles.unlessGone(() -> Descriptor.readInfo(task.resolve("fdinfo").resolve(descriptor)));
    if (info != null) {
      noteFuseConnection(pid, info);
      add(
          pid,
          info.contains(" FLOCK ") ? Use.LOCK : Use.DESCRIPTOR,
          target,
          Descriptor.mountIdIn(info),
          namespace,
          link);
    }
  }

  private void noteFuseConnection(int pid, String info) {
    int at = info.indexOf(FUSE_CONNECTION);
    if (at >= 0) {
      int from = at + FUSE_CONNECTION.length();
      // Inside the kernel, a device number has 20 bits for the minor.
      long device = Long.parseLong(info, from, info.indexOf('\n', from), 10);
      fuseConnections
          .computeIfAbsent(pid, any -> new HashSet<>())
          .add((device >> 20) + ":" + (device & 0xfffff));
    }
  }

  private void add(
      int pid, Use use, BytePath target, int mountId, String namespace, BytePath link) {
    references.add(
        new Reference(pid, use, target.isAbsolute() ? target : null, mountId, namespace, link));
  }
}
