package sandboxgc.internal.layout;

import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.policy.Glob;

/** The shape of one kind of agent's work directory, and how the agent shows that a job lives. */
public final class Layout {
  private static final String UUID = "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}";

  static final Agent MESOS =
      new Agent(
          "mesos",
          "slaves",
          Pattern.compile("(.*-)?S\\d+"),
          "frameworks",
          List.of("frameworks"),
          "meta",
          List.of("meta/slaves", "meta/boot_id"),
          List.of("volumes", "provisioner", "csi", "containers", "isolators", "meta"));

  static final Agent NOMAD =
      new Agent(
          "nomad",
          "alloc",
          Pattern.compile(UUID),
          "alloc",
          List.of("alloc"),
          "client",
          List.of("client/state.db", "client/client-id", "server/raft"),
          List.of(
              "client",
              "server",
              "plugins",
              "common_plugins",
              "host_volume_plugins",
              "host_volumes"));

  private static final Agent KUBELET =
      new Agent(
          "kubelet",
          "pods",
          Pattern.compile(UUID),
          "volumes",
          List.of(
              "etc-hosts",
              "volumes/kubernetes.io~projected",
              "volumes/kubernetes.io~secret",
              "volumes/kubernetes.io~configmap",
              "volumes/kubernetes.io~empty-dir",
              "volumes/kubernetes.io~csi"),
          "plugins",
          List.of(
              "pki/kubelet.crt", "pki/kubelet-client-current.pem", "device-plugins/kubelet.sock"),
          List.of("plugins", "plugins_registry", "device-plugins", "pod-resources", "pki"));

  /** The agents whose directories are recognised in a sweep of any layout. */
  static final List<Agent> AGENTS =
      List.of(
          MESOS,
          NOMAD,
          KUBELET,
          Agent.engine("Docker", "engine-id"),
          Agent.engine("containerd", "io.containerd.metadata.v1.bolt"),
          Agent.engine("Podman", "db.sql", "libpod"));

  /** An agent's directory has a child with one of these names. */
  static final Set<String> TELLING_NAMES =
      AGENTS.stream()
          .flatMap(agent -> Stream.concat(Stream.of(agent.landmark()), agent.marks().stream()))
          .map(path -> path.split("/", -1)[0])
          .filter(name -> !name.isEmpty())
          .collect(Collectors.toUnmodifiableSet());

  private final String name;
  private final @Nullable String pattern;
  private final @Nullable String sandboxName;
  private final @Nullable Agent agent;
  private final List<LivenessCheck> checks;

  /** Where the root lies, or null if it is the data directory itself. */
  private final @Nullable Position position;

  private Layout(
      String name,
      @Nullable String pattern,
      @Nullable String sandboxName,
      @Nullable Agent agent,
      List<LivenessCheck> checks,
      @Nullable Position position) {
    this.name = name;
    this.pattern = pattern;
    this.sandboxName = sandboxName;
    this.agent = agent;
    this.checks = checks;
    this.position = position;
  }

  /**
   * Returns every layout. {@code trustProcesses} leaves out the checks that keep a sandbox in which
   * nothing may be running.
   */
  public static List<Layout> all(boolean trustProcesses) {
    return all(trustProcesses, null);
  }

  /** Like {@link #all(boolean)}, with Nomad's {@code client.state_dir} if that is set. */
  public static List<Layout> all(boolean trustProcesses, @Nullable BytePath nomadState) {
    return List.of(
        new Layout("plain", null, null, null, List.of(), null),
        // Only runs are sandboxes, because the agent reuses their parents.
        new Layout(
            MESOS.name(),
            "slaves/*/frameworks/*/executors/{*,.*}/runs/*",
            null,
            MESOS,
            trustProcesses
                ? List.of(new MesosContainer())
                : List.of(new MesosContainer(), new MesosLatestRun()),
            null),
        new Layout(
            "htcondor",
            "{dir_*,encrypted[0-9]*/dir_*}",
            "dir_\\d{1,9}",
            null,
            List.of(new HtcondorStarter()),
            null),
        new Layout(
            NOMAD.name(),
            "alloc/*",
            UUID,
            NOMAD,
            List.of(new NomadDatabase(nomadState, trustProcesses)),
            null),
        // A static pod's uid is a hash.
        new Layout(
            KUBELET.name(),
            "pods/*",
            UUID + "|\\p{XDigit}{32}",
            KUBELET,
            List.of(new KubeletPod()),
            null));
  }

  /** Returns the layout of a directory that is recognised as an agent's. */
  static Layout of(Agent agent, Position position) {
    for (Layout each : all(false)) {
      if (each.isOf(agent)) {
        return new Layout(each.name, each.pattern, each.sandboxName, agent, each.checks, position);
      }
    }
    return new Layout(agent.name(), null, null, agent, List.of(), position);
  }

  boolean isOf(Agent other) {
    return name.equals(other.name());
  }

  /** Returns the directory of a Nomad client's state. */
  BytePath nomadState(BytePath data) {
    return ((NomadDatabase) checks.get(0)).stateDirectory(data);
  }

  public String name() {
    return name;
  }

  /**
   * Returns where the sandboxes lie below the root, or null if the operator's patterns say that.
   */
  public @Nullable Glob sandboxes() {
    return pattern == null ? null : Glob.choosing(pattern.split("/", depth() + 1)[depth()]);
  }

  /** Returns whether a directory in such a place has a sandbox's name. */
  public boolean isSandbox(BytePath directory) {
    return sandboxName == null || directory.text().matches(sandboxName);
  }

  /** Returns whether a child of the root contains what is never ours to remove. */
  public boolean protects(String child) {
    return agent != null && depth() == 0 && agent.protects(child);
  }

  /**
   * Returns whether nothing of ours, such as trash, may lie in the root, and nothing but sandboxes
   * be removed from it. kubelet takes every directory in {@code pods/} for a pod.
   */
  public boolean allowsOnlySandboxes() {
    return hasPods();
  }

  /** Returns whether the agent mounts secrets or tokens at this path, relative to a sandbox. */
  public boolean isSecretMount(BytePath inSandbox) {
    return hasPods()
        ? inSandbox
            .text()
            .matches(
                "volumes/kubernetes\\.io~(secret|projected|downward-api)/[^/]+|volume-subpaths/.*")
        : name.equals(NOMAD.name()) && inSandbox.text().matches("[^/]+/(secrets|private)");
  }

  /** Returns the mount points of the volumes that the agent has staged, and no sandbox uses. */
  public List<BytePath> unusedVolumes(MountTable table) {
    return hasPods() && position != null
        ? PodVolumes.unusedStaged(position.data(), table)
        : List.of();
  }

  /** Returns the agent's data directory, which may lie above the root or behind another mount. */
  public BytePath dataDirectory(BytePath root) {
    return position == null ? root : position.data();
  }

  /**
   * Returns the child of the data directory that contains the sandboxes, or null if there is none.
   */
  public @Nullable String landmark() {
    return agent == null ? null : agent.landmark();
  }

  /** Returns why the agent shows a sandbox of this root as live, or null if it does not. */
  public @Nullable String liveness(Host host, BytePath root, BytePath sandbox)
      throws SystemException {
    BytePath below = sandbox.relativeTo(root);
    Position place =
        position == null
            ? new Position(root, below)
            : new Position(position.data(), position.below().resolve(below));
    for (LivenessCheck check : checks) {
      String live = check.whyLive(host, sandbox, place);
      if (live != null) {
        return live;
      }
    }
    return null;
  }

  /**
   * Returns this layout for a resolved root, which may be the data directory or any directory
   * between that and the sandboxes, through any mount. The answer is valid until mounts change or
   * the agent first starts.
   */
  public Layout fittedTo(Host host, BytePath root, Heartbeat heartbeat) throws SystemException {
    if (agent == null || pattern == null) {
      return this;
    }
    Position found = new AgentSearch(agent, new Entries(host, heartbeat)).fit(root);
    boolean fits = found != null && leadsToSandboxes(pattern, found.below());
    return new Layout(name, pattern, sandboxName, agent, checks, fits ? found : null);
  }

  private static boolean leadsToSandboxes(String pattern, BytePath below) {
    Glob.Cursor cursor = Glob.start(List.of(Glob.choosing(pattern)));
    for (BytePath directory : below.components()) {
      cursor = cursor.down(directory);
    }
    return cursor.goesOn();
  }

  /** Returns how many levels the root lies below the data directory. */
  int depth() {
    return position == null ? 0 : position.below().components().size();
  }

  /** Returns whether the sandboxes are pods. */
  public boolean hasPods() {
    return name.equals(KUBELET.name());
  }
}
