package sandboxgc.linux.internal.proc;

import static sandboxgc.linux.internal.proc.ProcFiles.PROC;
import static sandboxgc.linux.internal.proc.ProcFiles.TOO_LONG;
import static sandboxgc.linux.internal.proc.ProcFiles.target;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessSnapshot.Access;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.ForeignTables;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.OwnDescriptors;
import sandboxgc.linux.internal.sys.Self;
import sandboxgc.linux.internal.sys.Stat;

/**
 * One pass over {@code /proc}. It reads links and fdinfo, and never touches a file that may hang.
 */
final class ProcessScan {
  private static final int MOST_LISTINGS = 3;
  private static final int S_IFMT = 0xf000;
  private static final int S_IFREG = 0x8000;
  private static final int S_IFDIR = 0x4000;
  private static final BytePath NULL_DEVICE = BytePath.of("/dev/null");
  private static final BytePath FIRST_PID_NAMESPACE = BytePath.of("pid:[4026531836]");
  private static final int KTHREADD = 2;
  private static final int KCMP_VM = 1;
  private static final int KCMP_FILES = 2;
  private static final int KCMP_FS = 3;
  private static final BytePath FUSE_DEVICE = BytePath.of("/dev/fuse");
  private static final BytePath INOTIFY = BytePath.of("anon_inode:inotify");
  private static final BytePath IO_URING = BytePath.of("anon_inode:[io_uring]");
  private static final String FUSE_CONNECTION = "\nfuse_connection:\t";

  private final ForeignTables tables;
  private final Heartbeat heartbeat;
  private final Namespaces namespaces;
  private final Mappings mappings;
  private final References references;
  private final List<ProcessSnapshot.Descriptors> elsewhere = new ArrayList<>();
  private final Sockets sockets;
  private final Map<Integer, Set<String>> fuseConnections = new HashMap<>();
  private final List<ProcessSnapshot.Watcher> watchers = new ArrayList<>();
  private final int self;
  private final boolean seesKthreadd;

  ProcessScan(MountTable own, ForeignTables tables, Heartbeat heartbeat) throws SystemException {
    this.tables = tables;
    this.heartbeat = heartbeat;
    namespaces = new Namespaces(own, tables, heartbeat);
    self = Integer.parseInt(Descriptor.readLink(PROC.resolve("self")).text());
    references = new References(tables, namespaces, self);
    mappings = new Mappings(namespaces, references, heartbeat);
    sockets = new Sockets(references, tables);
    seesKthreadd = FIRST_PID_NAMESPACE.equals(target(PROC.resolve("self/ns/pid")));
  }

  ProcessSnapshot run() throws SystemException {
    Set<BytePath> seen = new HashSet<>();
    // A holder can fork and exit during the pass, so new processes are scanned too.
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
    // A server is harmless only if all that it holds is known.
    references.incomplete().forEach(pid -> fuseConnections.replace(pid, Set.of()));
    return new ProcessSnapshot(
        namespaces.foreign(),
        references.kept(),
        elsewhere,
        sockets.others(!Self.mayReadAllProcesses()),
        fuseConnections,
        watchers);
  }

  /**
   * A thread can have a directory or descriptors of its own, and a leader that has exited shows
   * nothing.
   */
  private void scanProcess(int pid, BytePath process) throws SystemException {
    if (isKernelThread(pid)) {
      return;
    }
    heartbeat.inside("read", process);
    int first = 0;
    BitSet firstDescriptors = new BitSet(0);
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
      namespaces.readEarly(namespace, task);
      heartbeat.inside("read", process);
      addLink(pid, Use.WORKING_DIRECTORY, task.resolve("cwd"), namespace);
      addLink(pid, Use.ROOT, task.resolve("root"), namespace);
      BitSet descriptors = new BitSet(0);
      if (pid == self && first == 0) {
        addEmbeddersDescriptors(task, namespace);
      } else if (sameFiles > 0 || (sameFiles < 0 && pid != self)) {
        descriptors = isOurFork(pid) ? descriptors : ProcFiles.descriptors(task, heartbeat);
      }
      // Without kcmp(2), tables with the same numbers are taken for one table.
      if (sameFiles > 0 || !descriptors.equals(firstDescriptors)) {
        addDescriptors(pid, task, descriptors, namespace);
      }
      if (first == 0) {
        first = tid;
        firstDescriptors = descriptors;
        addLink(pid, Use.EXECUTABLE, task.resolve("exe"), namespace);
        // Not "inside": one stuck process does not mean that /proc hangs.
        heartbeat.at("read the mappings of", process);
        mappings.scan(pid, task, namespace);
        heartbeat.inside("read", process);
      }
    }
  }

  /**
   * Most processes of an idle machine are such. They have no memory, and share kthreadd's root and
   * directory.
   */
  private boolean isKernelThread(int pid) {
    return seesKthreadd
        && Call.KCMP.invoke(KTHREADD, pid, KCMP_VM) == 0
        && Call.KCMP.invoke(KTHREADD, pid, KCMP_FS) == 0;
  }

  /**
   * Until it has started its program, a child of ours has our memory and copies of our descriptors.
   */
  private boolean isOurFork(int pid) {
    return pid != self && Call.KCMP.invoke(self, pid, KCMP_VM) == 0;
  }

  /** Adds the descriptors of this process, without the collector's own. */
  private void addEmbeddersDescriptors(BytePath task, String namespace) throws SystemException {
    int from = references.kept().size();
    long start = OwnDescriptors.awaitCalls(heartbeat);
    IntPredicate isOurs = number -> OwnDescriptors.wasOursSince(number, start);
    BitSet descriptors = ProcFiles.descriptors(task, heartbeat);
    Arrays.stream(descriptors.stream().filter(isOurs).toArray()).forEach(descriptors::clear);
    BitSet others = addDescriptors(self, task, descriptors, namespace);
    OwnDescriptors.awaitCalls(heartbeat);
    Arrays.stream(others.stream().filter(isOurs).toArray()).forEach(others::clear);
    references
        .kept()
        .subList(from, references.kept().size())
        .removeIf(held -> isOurs.test(Integer.parseInt(held.link().name().text())));
  }

  private void addLink(int pid, Use use, BytePath link, String namespace) throws SystemException {
    BytePath target = target(link);
    Integer mountId =
        target == null
            ? null
            : ProcFiles.mountIdBehind(link, target, namespaces.tableIfRead(namespace));
    // A stale directory cannot be opened, but its link still tells where it is.
    if (target != null && (mountId != null || target.equals(target(link)))) {
      references.add(
          new Reference(
              pid,
              use,
              use == Use.EXECUTABLE ? Access.EXECUTE : Access.READ,
              target.isAbsolute() ? target : null,
              mountId == null ? MountTable.UNLISTED : mountId,
              namespace,
              link,
              null));
    }
  }

  /**
   * Returns those that lead into no tree to remove. A node can have millions, so only their numbers
   * are kept.
   */
  private BitSet addDescriptors(int pid, BytePath task, BitSet numbers, String namespace)
      throws SystemException {
    BitSet others = new BitSet(0);
    MountTable table = namespaces.tableIfRead(namespace);
    try (Descriptor links =
            numbers.isEmpty() ? null : ProcFiles.openUnlessGone(task.resolve("fd"));
        Descriptor infos =
            links == null ? null : ProcFiles.openUnlessGone(task.resolve("fdinfo"))) {
      for (int number = numbers.nextSetBit(0);
          links != null && infos != null && number >= 0;
          number = numbers.nextSetBit(number + 1)) {
        heartbeat.beat();
        BytePath name = BytePath.of(Integer.toString(number));
        BytePath target = ProcFiles.target(() -> links.linkAt(name));
        if (target == null || isPlainFileElsewhere(links, name, target, table)) {
          continue;
        }
        BytePath link = links.path().resolve(name);
        if (Sockets.isSocket(target)) {
          sockets.note(pid, task, link, target, namespace);
        } else if (target.equals(INOTIFY)) {
          watchers.add(new ProcessSnapshot.Watcher(pid, infos.path().resolve(name)));
        } else if (target.equals(IO_URING)) {
          addRegisteredFiles(pid, infos.path().resolve(name), namespace, link);
        } else if (!target.isAbsolute() && !target.equals(TOO_LONG)) {
          namespaces.notePin(target, link);
        } else {
          String info = ProcFiles.unlessGone(() -> infos.infoAt(name));
          if (info != null && !addFile(pid, target, info, namespace, link)) {
            others.set(number);
          }
        }
      }
    }
    elsewhere.add(new ProcessSnapshot.Descriptors(pid, task.resolve("fd"), others));
    return others;
  }

  /** A device may be a loop device or FUSE's, so its descriptor is examined wherever it lies. */
  private boolean isPlainFileElsewhere(
      Descriptor links, BytePath name, BytePath target, @Nullable MountTable table) {
    Stat stat = ProcFiles.localStatus(links.number(), name, target, table);
    if (stat == null) {
      return false;
    }
    int type = stat.mode() & S_IFMT;
    return (type == S_IFREG || type == S_IFDIR || target.equals(NULL_DEVICE))
        && tables.liesElsewhere(stat.mountId(), target);
  }

  private boolean addFile(int pid, BytePath target, String info, String namespace, BytePath link)
      throws SystemException {
    noteFuseConnection(pid, target, info);
    return references.add(
        new Reference(
            pid,
            info.contains(" FLOCK ") ? Use.LOCK : Use.DESCRIPTOR,
            accessIn(info),
            target.isAbsolute() ? target : null,
            Descriptor.mountIdIn(info),
            namespace,
            link,
            null));
  }

  /** A file that is registered with a ring needs no descriptor. It is listed as " 0: /path". */
  private void addRegisteredFiles(int pid, BytePath info, String namespace, BytePath link)
      throws SystemException {
    ProcFiles.forEachLine(
        info,
        line -> {
          heartbeat.beat();
          int colon = line.indexOf(": /");
          if (colon > 0 && Character.isDigit(line.charAt(colon - 1))) {
            BytePath path = MountInfo.unescape(line.substring(colon + 2));
            references.add(
                new Reference(
                    pid,
                    Use.DESCRIPTOR,
                    Access.WRITE,
                    path,
                    MountTable.UNLISTED,
                    namespace,
                    link,
                    null));
          }
        });
  }

  /** The two lowest bits of the octal flags are the access mode. */
  private static Access accessIn(String info) {
    int end = info.indexOf('\n', info.indexOf("flags:"));
    return (Character.digit(info.charAt(end - 1), 8) & 3) == 0 ? Access.READ : Access.WRITE;
  }

  private void noteFuseConnection(int pid, BytePath target, String info) {
    if (target.equals(FUSE_DEVICE)) {
      fuseConnections.putIfAbsent(pid, new HashSet<>());
    }
    int at = info.indexOf(FUSE_CONNECTION);
    if (at >= 0) {
      int from = at + FUSE_CONNECTION.length();
      long device = Long.parseLong(info, from, info.indexOf('\n', from), 10);
      fuseConnections.computeIfAbsent(pid, any -> new HashSet<>()).add(ProcFiles.device(device));
    }
  }
}
