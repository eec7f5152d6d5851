package sandboxgc.cli.internal.doctor;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.PolicyNotes;
import sandboxgc.cli.internal.startup.ProcessSettings;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.KubeletMounts;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.service.ServiceListener;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.proc.MountTables;
import sandboxgc.linux.internal.sys.Self;

/** The checks of {@code doctor}. */
public final class Doctor {
  /** How a check came out. */
  public enum Grade {
    OK,
    WARN,
    FAIL;

    public String word() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** The fix is empty if none is needed. */
  public record Check(String name, Grade grade, String detail, String fix) {}

  private final Session session;
  private final LinuxHost host;
  private final List<Check> checks = new ArrayList<>();

  public Doctor(Session session) {
    this.session = session;
    host = session.host();
  }

  public List<Check> examine() {
    MountTable table = host.mountTable();
    String kernel = "Linux " + System.getProperty("os.version");
    check(
        "kernel",
        host.usesOpenat2(),
        kernel + " has openat2",
        Grade.WARN,
        kernel + " lacks or blocks openat2, so mount ids are compared instead: as safe, but slower",
        "use Linux 5.6 or later, or allow openat2 in the seccomp profile");
    check(
        "privileges",
        host.mayUnmount(),
        "may unmount",
        Grade.WARN,
        "may not unmount, so a tree with a mount in it will fail",
        "run as root, or with CAP_SYS_ADMIN");
    check(
        "processes",
        host.userId() == 0,
        "sees every user's processes",
        Grade.WARN,
        "sees only this user's processes, so a sandbox that another user is using seems idle",
        "run as root");

    checkCgroups(table);
    Config config = null;
    try {
      Config read = session.config(ConfigLoader.Purpose.SWEEP, null);
      new ProcessSettings(session.watchdog(), read).apply();
      config = read;
      BytePath file = config.file();
      ok(
          "config",
          file == null
              ? "none; sweeps need a ROOT and flags"
              : file + ", with " + Words.count(config.roots().size(), "root", "roots"));
    } catch (RefusedException bad) {
      fail(
          "config",
          bad.getMessage(),
          "correct it; until then no sweep starts, and a running daemon keeps its old configuration");
    }
    checkMountNamespace(table, config == null ? List.of() : config.roots());
    check(
        "pid space",
        host.processView() == ProcessView.WHOLE,
        "sees the whole machine",
        config == null || config.acceptsPartialView() ? Grade.WARN : Grade.FAIL,
        "in a pid namespace or a chroot, or not an unconfined root with CAP_SYS_PTRACE, so live jobs may be out of sight",
        "run as root in the host's pid namespace, or set partial-view if every job is in sight");
    if (config != null) {
      Node node = session.assemble(config, config.options(), ServiceListener.NONE).node();
      checkRoots(node, table);
      checkState(node, config);
      checkMetrics(config);
    }
    return checks;
  }

  /**
   * Mount ids are unique across namespaces, and unlike the namespace's name, pid 1 shows them to
   * anybody.
   */
  private void checkMountNamespace(MountTable own, List<Root> roots) {
    try {
      Set<Integer> ids = own.rows().stream().map(MountRow::id).collect(Collectors.toSet());
      boolean same =
          MountTables.read(BytePath.of("/proc/1/mountinfo")).rows().stream()
              .anyMatch(row -> ids.contains(row.id()));
      boolean shared = !roots.isEmpty();
      for (Root root : same ? List.<Root>of() : roots) {
        shared &=
            new KubeletMounts(host.files(), own).whyApart(root.path(), Heartbeat.UNWATCHED) == null;
      }
      check(
          "mounts",
          same || shared,
          same ? "in the mount namespace of pid 1" : "unmounts in the roots reach the host",
          Grade.FAIL,
          "in a private mount namespace, where unmounts do not reach the host",
          "take PrivateTmp, ProtectSystem, ProtectHome and the like out of the unit, or run in the agent's namespace");
    } catch (SystemException hidden) {
      warn(
          "mounts",
          "cannot tell whether this is the host's mount namespace: " + hidden.getMessage(),
          "run as root");
    }
  }

  private void checkCgroups(MountTable table) {
    boolean v1 = table.rows().stream().anyMatch(row -> row.type().equals("cgroup"));
    boolean v2 = table.rows().stream().anyMatch(row -> row.type().equals("cgroup2"));
    check(
        "cgroups",
        v1 || v2,
        v1 && v2 ? "hybrid: v1 and v2" : v1 ? "v1" : "v2",
        Grade.WARN,
        "no hierarchy is mounted",
        "mount one, if you use the cgroup commands");
  }

  private void checkRoots(Node node, MountTable table) {
    for (RootCheck.Checked root : new RootCheck(node).check(node.keep().roots())) {
      Verdict fault = root.fault();
      String trouble = fault != null ? fault.detail() : root.refusal();
      check(
          "root",
          trouble == null,
          root.root().path() + " (" + root.root().layout().name() + ")",
          Grade.FAIL,
          String.valueOf(trouble),
          "correct the root's path or layout, or mount its filesystem");
      String otherNodes = root.root().otherNodesWarning(table);
      if (otherNodes != null) {
        warn(
            "root",
            otherNodes,
            "have each job there hold a lock on the file .gc-lock in its sandbox");
      }
      if (root.root().options().dryRun()) {
        warn(
            "root",
            root.root().path()
                + ": "
                + PolicyNotes.dryRun(
                    root.root().given(),
                    node.keep().roots().stream().map(ManagedRoot::given).toList()),
            "remove that setting once the reports look right");
      }
      if (trouble == null) {
        checkPause(
            "root", root.root().options(), node, Ancestors.andSelf(root.root().path()).toList());
      }
      root.warnings()
          .forEach(
              warning ->
                  warn(
                      "root",
                      warning,
                      "check the root's path, unless its agent has not started yet"));
    }
  }

  private void checkState(Node node, Config config) {
    BytePath directory = config.stateDirectory();
    try {
      Ledger ledger = node.ledgers().existingAndSound();
      if (ledger != null) {
        ledger.checkAllPages();
      }
      ok(
          "ledger",
          ledger == null
              ? "none yet in " + directory
              : "sound, with "
                  + ledger.entries().count(node.clock().instant()).pending()
                  + " pending");
      int stuck = node.cgroups().quarantined().size();
      if (stuck > 0) {
        warn(
            "cgroups",
            stuck + " in quarantine",
            "see status for the stuck processes, then run cgroup reap --quarantined");
      }
      BytePath nearest = host.files().nearestExisting(directory.resolve("ledger.db"));
      if (host.files().isBrokenLink(nearest)) {
        fail("state", nearest + " is a link to nothing", "mend or delete it");
        return;
      }
      BytePath existing = host.files().nearestExisting(directory);
      if (Self.mayWrite(existing) && isFull(existing)) {
        warn(
            "state",
            "the filesystem of "
                + directory
                + " is full, so deadlines and history may not be stored",
            "make room; sweeps and rm still work");
      } else {
        check(
            "state",
            Self.mayWrite(existing),
            directory + " can be written",
            Grade.FAIL,
            existing + " cannot be written, so nothing can be scheduled",
            "correct its owner, or set state-dir");
      }
      checkPause("state", config.options(), node, List.of());
    } catch (RefusedException | UncheckedIOException | SystemException unusable) {
      fail(
          "ledger",
          String.valueOf(unusable.getMessage()),
          "until it can be used, sweep and prune may stop; rm still works, unless there were pins");
    }
  }

  /** A place that cannot be looked into has failed a check of its own. */
  private void checkPause(String name, Options options, Node node, List<BytePath> directories) {
    session
        .watchdog()
        .workers(options)
        .call(heartbeat -> Optional.ofNullable(node.keep().markers().pause(directories, heartbeat)))
        .orElse(unknown -> Optional.empty())
        .ifPresent(pause -> warn(name, "paused: " + pause.detail(), "delete that file to resume"));
  }

  private void checkMetrics(Config config) {
    BytePath file = config.settings().get(Keys.METRICS_FILE);
    if (file == null) {
      return;
    }
    String full = "the filesystem of " + file + " is full, so it may not be written";
    String trouble =
        session
            .watchdog()
            .workers(config.options())
            .call(
                heartbeat -> {
                  heartbeat.inside("examine", file.parent());
                  return !Self.mayWrite(file.parent())
                      ? file.parent() + " is missing or cannot be written"
                      : isFull(file.parent()) ? full : "";
                })
            .orElse(Verdict::detail);
    check(
        "metrics",
        trouble.isEmpty(),
        file + " can be written",
        trouble.equals(full) ? Grade.WARN : Grade.FAIL,
        trouble,
        "create it, make room, or correct metrics-file");
  }

  private boolean isFull(BytePath directory) throws SystemException {
    try (Directory open = host.files().openThroughLinks(directory)) {
      return open.usage().fullest() >= 1;
    }
  }

  private void warn(String name, String detail, String fix) {
    checks.add(new Check(name, Grade.WARN, detail, fix));
  }

  private void fail(String name, String detail, String fix) {
    checks.add(new Check(name, Grade.FAIL, detail, fix));
  }

  private void ok(String name, String detail) {
    checks.add(new Check(name, Grade.OK, detail, ""));
  }

  private void check(
      String name, boolean holds, String good, Grade otherwise, String bad, String fix) {
    checks.add(holds ? new Check(name, Grade.OK, good, "") : new Check(name, otherwise, bad, fix));
  }
}
