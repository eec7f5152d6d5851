package sandboxgc.it.keep;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Plan;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.SweepReport;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.TreeIdentities;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.linux.SandboxGc;
import sandboxgc.linux.internal.LinuxHost;

/** Every way in: the columns of the table. A new one needs a constant. */
enum Way {
  RM(Cause.BY_HAND) {
    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      for (List<Tree> call : calls(trees)) {
        String[] paths = call.stream().map(tree -> tree.named().toString()).toArray(String[]::new);
        verdicts.add(new Rm(scene.rig).run(paths), call);
      }
    }
  },

  SWEEP(Cause.SWEEP) {
    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      for (Site site : trees.stream().map(Tree::site).distinct().toList()) {
        List<String> command = scene.rig.command("sweep", "--json", "--older-than", "0s");
        Path child = scene.namedChild(site);
        // From the root, a Mesos sweep would never look at the volumes.
        if (scene.view == View.BIND_BELOW_THE_ROOT || site == Site.MESOS_VOLUMES) {
          command.addAll(List.of(child.toString(), "--match", site.sandbox("*")));
          command.addAll(List.of("--layout", site == Site.MESOS_VOLUMES ? "plain" : site.layout));
        } else {
          command.addAll(List.of(child.getParent().toString(), "--layout", site.layout));
          command.addAll(List.of("--match", site.child + "/" + site.sandbox("*")));
        }
        if (site == Site.KUBELET) {
          command.addAll(List.of("--live-command", "echo none"));
        }
        verdicts.add(
            scene.rig.run(command), trees.stream().filter(tree -> tree.site() == site).toList());
      }
    }
  },

  PRUNE(Cause.DEADLINE) {
    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      makeDue(scene, trees, verdicts);
      verdicts.add(scene.rig.gc("prune", "--within", "0s", "--json"), trees);
    }
  },

  DAEMON_AT_A_DEADLINE(Cause.DEADLINE) {
    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      makeDue(scene, trees, verdicts);
      runOneRound(scene);
      try (GcScheduler scheduler = scene.schedulerInThePast().build()) {
        for (Deadline pending : scheduler.pending()) {
          verdicts.add(pending.path(), Outcome.KEPT, pending.reason());
        }
      }
    }
  },

  /** The daemon sweeps only configured roots, so here the configuration has the view's paths. */
  DAEMON_IN_A_SWEEP(Cause.SWEEP) {
    @Override
    boolean canUse(View view) {
      return view != View.BIND_BELOW_THE_ROOT;
    }

    @Override
    boolean canMeet(Rule rule) {
      return super.canMeet(rule) && rule.site != Site.UNCONFIGURED;
    }

    @Override
    boolean givesReasons() {
      return false;
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      scene.configure(site -> scene.namedChild(site).getParent(), "0s");
      runOneRound(scene);
    }
  },

  SOCKET_BY_HAND(Cause.BY_HAND) {
    @Override
    void prepare(Scene scene) throws Exception {
      SharedDaemon.moveTo(scene);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      for (List<Tree> call : calls(trees)) {
        verdicts.add(SharedDaemon.post("remove", Map.of("paths", named(call))), call);
      }
    }
  },

  SOCKET_AT_A_DEADLINE(Cause.DEADLINE) {
    @Override
    void prepare(Scene scene) throws Exception {
      SharedDaemon.moveTo(scene);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      for (List<Tree> call : calls(trees)) {
        if (SharedDaemon.post("schedule", Map.of("paths", named(call), "in", "2h")).code() == 2) {
          verdicts.addRefusal(call);
        }
      }
      verdicts.add(SharedDaemon.post("prune", Map.of("within", "2h")), trees);
    }
  },

  /** The policy is the configuration's, so that has the view's paths. */
  SOCKET_IN_A_SWEEP(Cause.SWEEP) {
    @Override
    boolean canUse(View view) {
      return DAEMON_IN_A_SWEEP.canUse(view);
    }

    @Override
    boolean canMeet(Rule rule) {
      return DAEMON_IN_A_SWEEP.canMeet(rule);
    }

    @Override
    void prepare(Scene scene) throws Exception {
      scene.configure(site -> scene.namedChild(site).getParent(), "0s");
      SharedDaemon.moveTo(scene);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      verdicts.add(SharedDaemon.post("sweep", Map.of()), trees);
    }
  },

  COLLECTOR(Cause.BY_HAND) {
    /** A collector has no configuration, no state directory and no veto. */
    @Override
    boolean canMeet(Rule rule) {
      return !rule.needsTheConfiguration()
          && rule != Rule.PROTECTED_STATE_DIRECTORY
          && rule != Rule.PINNED_IN_THE_LEDGER
          && rule != Rule.VETOED_BY_THE_AGENT;
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      collect(SandboxGc.service().partialView(true).build()::collect, scene, trees, verdicts);
    }
  },

  SCHEDULER(Cause.DEADLINE) {
    @Override
    boolean canMeet(Rule rule) {
      // It leaves all of a root that has a command to the daemon, the controls too.
      return rule.canMeet(cause) && rule.site != Site.LISTING && rule.site != Site.KUBELET;
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      // Any command that schedules or collects records the roots.
      scene.rig.gc("schedule", "missing", "--in", "1d").exits(0);
      GcScheduler.Builder builder =
          scene.schedulerAt(Instant.now()).options(scene.agentOptions()).veto(scene::agentSaysLive);
      try (GcScheduler scheduler = builder.build()) {
        schedule(
            path -> {
              var unused = scheduler.schedule(path, Duration.ofHours(1));
            },
            trees,
            verdicts);
        verdicts.add(scheduler.prune(Duration.ofHours(1)).get(60, TimeUnit.SECONDS));
      }
    }
  },

  SERVICE_BY_HAND(Cause.BY_HAND) {
    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) {
      try (GcService service = scene.service()) {
        collect(service::collect, scene, trees, verdicts);
      }
    }
  },

  SERVICE_AT_A_DEADLINE(Cause.DEADLINE) {
    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) {
      makeDue(scene, trees, verdicts);
      try (GcService service = scene.service()) {
        verdicts.add(service.prune(Duration.ZERO));
      }
    }
  },

  SERVICE_IN_A_SWEEP(Cause.SWEEP) {
    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) {
      try (GcService service = scene.service()) {
        forEachRoot(scene, trees, verdicts, service::sweep);
      }
    }
  },

  /** It takes single files out of the sandboxes that the configuration deletes whole. */
  SERVICE_IN_A_PURGE(Cause.SWEEP) {
    /**
     * A purge of an agent's sandboxes is refused, the controls too. An exclude keeps only the file
     * that it names, and a purge looks beneath no mount.
     */
    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause)
          && rule.site != Site.MESOS
          && rule.site != Site.KUBELET
          && rule != Rule.EXCLUDED_BY_A_FILE_INSIDE
          && rule.mountPoint(Path.of("sandbox")).isEmpty();
    }

    /** A row says "removed" if any file was. */
    @Override
    boolean givesReasons() {
      return false;
    }

    @Override
    boolean hasTaken(Tree tree) {
      return !Files.exists(tree.canary());
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) {
      try (GcService service = scene.service()) {
        for (Site site : trees.stream().map(Tree::site).distinct().toList()) {
          Root.Builder root = Root.at(scene.namedChild(site)).match(List.of(site.sandbox("*")));
          try {
            verdicts.add(
                service.sweep(root.unit(Root.Unit.FILE).olderThan(Duration.ZERO).build()).report());
          } catch (RefusedException refused) {
            verdicts.addRefusal(trees.stream().filter(tree -> tree.site() == site).toList());
          }
        }
      }
    }
  },

  /** The plan has every tree, as if it were older than the rules. */
  SERVICE_BY_A_PLAN(Cause.SWEEP) {
    @Override
    boolean canUse(View view) {
      return view == View.REAL_PATH || view == View.BIND_BELOW_THE_ROOT;
    }

    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause);
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      Host host = LinuxHost.create();
      MountTable table = host.mountTable();
      List<Plan.Tree> planned = new ArrayList<>();
      for (Tree tree : trees) {
        for (String path : List.of(tree.reported().toString(), tree.reported() + "@tmp")) {
          try (OpenTree open =
              OpenTree.open(host.files(), BytePath.of(path), table, Heartbeat.UNWATCHED)) {
            if (!open.isAbsent()) {
              planned.add(
                  new Plan.Tree(
                      open.path(), TreeIdentities.identityOf(open, Heartbeat.UNWATCHED), "", null));
            }
          }
        }
      }
      try (GcService service = scene.service()) {
        Plan plan = new Plan(service.toPlan(service.plan(List.of())).machine(), planned);
        forEachRoot(scene, trees, verdicts, root -> service.apply(plan, List.of(root)));
      }
    }
  },

  /** Each tree gets a mount, which is all that may go. */
  SERVICE_UNMOUNTING(Cause.BY_HAND) {
    @Override
    boolean canUse(View view) {
      return SERVICE_BY_A_PLAN.canUse(view);
    }

    @Override
    boolean canMeet(Rule rule) {
      return rule.canMeet(cause);
    }

    @Override
    boolean hasTaken(Tree tree) throws IOException {
      return Files.exists(tree.canary()) && !Kernel.mountPoints().contains(mountIn(tree));
    }

    @Override
    void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception {
      for (Tree tree : trees) {
        scene.rig.tmpfs(mountIn(tree).text(), "");
      }
      try (GcService service = scene.service()) {
        collect(service::unmount, scene, trees, verdicts);
      }
    }

    private static BytePath mountIn(Tree tree) throws IOException {
      return BytePath.of(tree.reported().resolve("volume"));
    }
  };

  final Cause cause;

  Way(Cause cause) {
    this.cause = cause;
  }

  /** Does what must come before the scene has any tree. */
  void prepare(Scene scene) throws Exception {}

  /** Asks for the removal of these trees, and notes what is said about each. */
  abstract void remove(Scene scene, List<Tree> trees, Verdicts verdicts) throws Exception;

  /** Returns whether it has done to a tree what it was asked to. */
  boolean hasTaken(Tree tree) throws IOException {
    return !Files.exists(tree.real());
  }

  /** Returns whether the table has this cell. Unless overridden, it answers for a command. */
  boolean canMeet(Rule rule) {
    return rule.canMeet(cause) && !rule.needsAnAgent();
  }

  boolean canUse(View view) {
    return true;
  }

  /** Returns whether it says of each tree why it stays. */
  boolean givesReasons() {
    return true;
  }

  /** Sweeps each site in some way, under a policy that dooms all its sandboxes. */
  private static void forEachRoot(
      Scene scene, List<Tree> trees, Verdicts verdicts, Function<Root, SweepReport> sweep) {
    for (Site site : trees.stream().map(Tree::site).distinct().toList()) {
      Root.Builder root = Root.at(scene.namedChild(site)).match(List.of(site.sandbox("*")));
      if (scene.view != View.BIND_BELOW_THE_ROOT && site != Site.MESOS_VOLUMES) {
        root =
            Root.at(scene.namedChild(site).getParent())
                .match(List.of(site.child + "/" + site.sandbox("*")));
      }
      root.layout(site == Site.MESOS_VOLUMES ? Root.Layout.PLAIN : Scene.layoutOf(site))
          .liveCommand(site == Site.KUBELET ? "echo none" : null);
      try {
        verdicts.add(sweep.apply(root.olderThan(Duration.ZERO).build()).report());
      } catch (RefusedException refused) {
        verdicts.addRefusal(trees.stream().filter(tree -> tree.site() == site).toList());
      }
    }
  }

  private static List<Path> named(List<Tree> trees) {
    return trees.stream().map(Tree::named).toList();
  }

  /** One protected path has the whole call refused, so each gets a call of its own. */
  private static List<List<Tree>> calls(List<Tree> trees) {
    List<List<Tree>> calls = new ArrayList<>();
    trees.stream().filter(Tree::isProtected).forEach(tree -> calls.add(List.of(tree)));
    calls.add(trees.stream().filter(tree -> !tree.isProtected()).toList());
    return calls;
  }

  /** The deadlines come from an agent, which does not know what the configuration protects. */
  private static void makeDue(Scene scene, List<Tree> trees, Verdicts verdicts) {
    try (GcService agent =
        SandboxGc.service().stateDirectory(scene.stateDirectory()).partialView(true).build()) {
      schedule(path -> agent.schedule(List.of(BytePath.of(path)), Duration.ZERO), trees, verdicts);
    }
  }

  private static void schedule(Consumer<Path> scheduling, List<Tree> trees, Verdicts verdicts) {
    for (Tree tree : trees) {
      try {
        scheduling.accept(tree.named());
      } catch (RefusedException refused) {
        verdicts.addRefusal(List.of(tree));
      }
    }
  }

  /** The daemon's first success comes when it has collected what is due and swept each root. */
  private static void runOneRound(Scene scene) throws Exception {
    Rig rig = scene.rig;
    Path metrics = rig.path("gc.prom");
    Files.deleteIfExists(metrics);
    Process daemon =
        rig.start(rig.command("daemon", "--interval", "1h", "--metrics-file", metrics));
    String success = "\nsandbox_gc_last_success_timestamp_seconds ";
    Rig.until(
        () ->
            !daemon.isAlive()
                || (Files.exists(metrics) && Files.readString(metrics).contains(success)));
    daemon.destroy();
    rig.finish(daemon).exits(0);
  }

  private static void collect(
      BiFunction<List<BytePath>, Options, Report> removal,
      Scene scene,
      List<Tree> trees,
      Verdicts verdicts) {
    for (List<Tree> call : calls(trees)) {
      List<BytePath> paths = call.stream().map(tree -> BytePath.of(tree.named())).toList();
      try {
        verdicts.add(removal.apply(paths, scene.agentOptions()));
      } catch (RefusedException refused) {
        verdicts.addRefusal(call);
      }
    }
  }
}
