package sandboxgc.it.torture;

import static sandboxgc.it.torture.PolicyScene.EARLIER_MATCH;
import static sandboxgc.it.torture.PolicyScene.FILE_BYTES;
import static sandboxgc.it.torture.PolicyScene.LANDMARK;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SweepReport;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.it.rig.Installation;

/**
 * Sweeps a {@link PolicyScene} under one random policy, and then under another. Each time a first
 * collector may be killed. Then the dry run, {@code explain} and a calm sweep must agree, and a
 * second sweep must find nothing. At the end, what is set aside must come back whole.
 */
final class PolicyRound {
  /** A setting as the configuration file has it, and as the library does. */
  private record Setting(String line, Consumer<Root.Builder> change) {}

  private record Table(Path path, List<Setting> settings) {
    Root root() {
      Root.Builder root = Root.at(path).trustMtime(true).companions(List.of(Task.COMPANION));
      settings.forEach(setting -> setting.change().accept(root));
      return root.build();
    }

    @Override
    public String toString() {
      return "[[root]]\npath = '%s'\ntrust-mtime = true\ncompanion = ['%s']\n%s\n"
          .formatted(
              path,
              Task.COMPANION,
              settings.stream().map(Setting::line).collect(Collectors.joining("\n")));
    }
  }

  private final long seed;
  private final PolicyScene scene;
  private final Host host;
  private final Choices random;
  private final Counts counts;
  private final List<Table> tables = new ArrayList<>();
  private final List<String> log = new ArrayList<>();
  private final List<Finding> findings = new ArrayList<>();

  static List<Finding> play(long seed, Path base, Host host, Counts counts) throws Exception {
    try (PolicyScene scene = new PolicyScene(base)) {
      return new PolicyRound(seed, scene, host, counts).play();
    } catch (Exception failure) {
      throw new IllegalStateException("the round with --seed " + seed + " broke off", failure);
    }
  }

  private PolicyRound(long seed, PolicyScene scene, Host host, Counts counts) {
    this.seed = seed;
    this.scene = scene;
    this.host = host;
    this.counts = counts;
    random = new Choices(seed);
  }

  private List<Finding> play() throws Exception {
    counts.add("rounds");
    try (GcService service = service(host)) {
      scene.fill(random.fork(), counts, service);
    }
    for (int policy = 0; policy < 2 && findings.isEmpty(); policy++) {
      chooseTables();
      if (seed % Round.PROCESS_EVERY == 0 && policy == 0) {
        killProcess();
      } else if (random.oneIn(3)) {
        cutOff();
      }
      note(Finding.Kind.HARM, scene.harm());
      sweepCalmly();
      note(Finding.Kind.HARM, scene.harm());
    }
    restoreAll();
    return findings;
  }

  private void chooseTables() throws IOException {
    tables.clear();
    if (scene.hasEarlierTable) {
      List<Setting> earlier = chooseSettings(random.oneIn(2) ? 10 : 100);
      earlier.add(
          new Setting(
              "match = ['" + String.join("', '", EARLIER_MATCH) + "']",
              root -> root.match(EARLIER_MATCH)));
      tables.add(new Table(scene.roots.get(0), earlier));
    }
    List<Setting> common = chooseSettings(10);
    List<Setting> first = new ArrayList<>(common);
    if (scene.hasLandmark) {
      first.add(
          new Setting("landmark = '" + LANDMARK + "'", root -> root.landmarks(List.of(LANDMARK))));
    }
    tables.add(new Table(scene.roots.get(0), first));
    tables.add(new Table(scene.roots.get(1), common));
    tables.forEach(table -> log.add(table.toString().replace('\n', ' ')));
  }

  private List<Setting> chooseSettings(int hours) throws IOException {
    long count = random.between(1, 2);
    long size = (long) random.between(1, 3) * FILE_BYTES;
    long free =
        Files.getFileStore(scene.disk).getUsableSpace() + (long) random.between(1, 2) * FILE_BYTES;
    long most = random.between(1, 2);
    List<Setting> settings = new ArrayList<>();
    settings.add(
        new Setting(
            "older-than = '" + hours + "h'", root -> root.olderThan(Duration.ofHours(hours))));
    maybe(settings, 2, "grace = '2h'", root -> root.grace(Duration.ofHours(2)));
    maybe(settings, 3, "max-count = " + count, root -> root.maxCount(count));
    maybe(settings, 3, "max-size = '" + size + "B'", root -> root.maxSize(size));
    maybe(
        settings,
        3,
        "min-free = '%1$dB'\ntarget-free = '%1$dB'".formatted(free),
        root -> root.minFree(free).targetFree(free));
    maybe(settings, 4, "max-removals = " + most, root -> root.maxRemovals(most));
    maybe(settings, 5, "min-age = '210m'", root -> root.minAge(Duration.ofMinutes(210)));
    maybe(settings, 5, "keep-newest = 1", root -> root.keepNewest(1));
    return settings;
  }

  private void maybe(List<Setting> settings, int odds, String line, Consumer<Root.Builder> change) {
    if (random.oneIn(odds)) {
      settings.add(new Setting(line, change));
    }
  }

  private List<Root> roots() {
    return tables.stream().map(Table::root).toList();
  }

  private GcService service(Host of) {
    return service(of, roots());
  }

  private GcService service(Host of, List<Root> roots) {
    GcService.Builder builder =
        Task.builder(scene.base.resolve("state"), of, Options.builder().build());
    roots.forEach(builder::root);
    return builder.build();
  }

  /** Has strace(1) kill the installed command. */
  private void killProcess() throws Exception {
    String config = tables.stream().map(Table::toString).collect(Collectors.joining());
    String injection =
        random.pick(List.of("renameat2", "unlinkat")) + ":signal=KILL:when=" + random.between(1, 2);
    Path output = scene.base.resolve("output");
    Path file = Files.writeString(scene.base.resolve("config.toml"), config);
    ProcessBuilder builder =
        new ProcessBuilder(
            "strace",
            "-fqq",
            "--output=/dev/null",
            "--trace=renameat2,unlinkat",
            "--inject=" + injection,
            Installation.launcher().toString(),
            "sweep",
            "--partial-view",
            "--state-dir=" + scene.base.resolve("state"),
            "--config=" + file);
    int code = builder.redirectErrorStream(true).redirectOutput(output.toFile()).start().waitFor();
    // While the file exists, the library leaves a root with a grace to those who read it.
    Files.delete(file);
    log.add("a process with " + injection + " ended with " + code);
    if (code == ProcessRun.KILLED) {
      counts.add("faults: processes killed by SIGKILL");
    } else if (code > 1) {
      note(Finding.Kind.CRASH, Files.readAllLines(output));
    }
  }

  /** From some change on, every call fails. That leaves the scene much as a kill would. */
  private void cutOff() {
    AtomicInteger left = new AtomicInteger(random.between(1, 6));
    log.add("cut off after " + left + " calls");
    HostProxy.Hook hook =
        call -> {
          boolean changes =
              call.getName().matches("unmount|rename|move|makePrivateDirectory|removed");
          if ((changes ? left.decrementAndGet() : left.get()) <= 0
              && List.of(call.getExceptionTypes()).contains(SystemException.class)) {
            throw new SystemException(call.getName(), "(injected)", Errno.EIO);
          }
        };
    try (GcService service = service(HostProxy.around(host, hook))) {
      log.add("it said " + fates(service.sweep()));
    } catch (RefusedException | UncheckedIOException refused) {
      if (left.get() > 0) {
        throw refused;
      }
    }
    counts.add("faults: collectors cut off", left.get() <= 0 ? 1 : 0);
  }

  private void sweepCalmly() throws IOException {
    List<Root> roots = roots();
    try (GcService service = service(host, roots)) {
      Map<BytePath, String> plan = fates(service.plan(roots));
      note(Finding.Kind.HARM, againstTheTables(plan));
      List<String> untrue = new ArrayList<>();
      for (Map.Entry<BytePath, String> row : plan.entrySet()) {
        String explained = fate(service.explain(row.getKey()).verdict());
        if (!explained.equals(row.getValue())) {
          untrue.add("explain says " + explained + " of " + row);
        }
      }
      long caches = scene.caches();
      Map<BytePath, String> result = fates(service.sweep());
      log.add("planned " + plan);
      log.add("swept " + result);
      result.forEach(
          (path, fate) -> {
            counts.add("policy: fates, " + fate);
            if (fate.contains(" for ") == Files.exists(Path.of(path.text()))) {
              untrue.add("the disk belies " + fate + " of " + path);
            }
          });
      // On a full disk, setting aside comes last. By then the deletions may have met max-count too.
      if (roots.stream().anyMatch(root -> root.minFree() != null)) {
        plan.replaceAll(
            (path, fate) ->
                fate.equals("set-aside for budget") && "kept/young".equals(result.get(path))
                    ? "kept/young"
                    : fate);
      }
      // Both are true. The newest is not walked, so only the hint of an earlier walk tells more.
      plan.replaceAll(
          (path, fate) ->
              fate.equals("kept/newest")
                      && "kept/young".equals(result.get(path))
                      && scene.isWrittenInside(Path.of(path.text()))
                  ? "kept/young"
                  : fate);
      // Both are true. A hint can show that the importer is young before it is tied to this one.
      plan.replaceAll(
          (path, fate) ->
              fate.equals("kept/in-use") && "kept/exported".equals(result.get(path))
                  ? "kept/exported"
                  : fate);
      if (!plan.equals(result)) {
        untrue.add("the dry run is not the sweep");
      }
      note(Finding.Kind.UNTRUTH, untrue);
      // A directory that has lost its cache is a new sandbox of the later table.
      if (!result.containsValue("kept/limit") && scene.caches() == caches) {
        note(
            Finding.Kind.UNFINISHED,
            fates(service.plan(roots)).entrySet().stream()
                .filter(row -> row.getValue().contains(" for "))
                .map(row -> "a second sweep would take " + row)
                .toList());
      }
    }
  }

  /** Returns where a plan breaks the table that, by the scene's own account, rules a tree. */
  private List<String> againstTheTables(Map<BytePath, String> plan) throws IOException {
    List<String> faults = new ArrayList<>();
    for (Path tree : scene.trees.keySet()) {
      String fate = plan.get(BytePath.of(tree));
      if (!Files.exists(tree) || scene.isDue(tree) || scene.isDue(tree.getParent())) {
        continue;
      }
      if (!scene.isScheduled(tree) && scene.isSandbox(tree) != (fate != null)) {
        faults.add((fate == null ? "not found: " : "no sandbox: ") + tree);
      } else if (fate != null && fate.contains(" for ")) {
        if (scene.holdsCache(tree) || !isAllowed(tree, fate)) {
          faults.add("no table allows " + fate + " of " + tree);
        }
      }
    }
    return faults;
  }

  private boolean isAllowed(Path tree, String fate) {
    int fromEnd = tree.startsWith(scene.roots.get(1)) ? 1 : scene.isForEarlierTable(tree) ? 3 : 2;
    Root table = tables.get(tables.size() - fromEnd).root();
    boolean needsSpace = table.maxSize() != null || table.minFree() != null;
    boolean keepsGrace =
        fate.startsWith("set-aside") ? table.grace() != null : table.grace() == null || needsSpace;
    return keepsGrace
        && switch (fate.substring(fate.lastIndexOf(' ') + 1)) {
          case "age" -> scene.ageOf(tree).compareTo(table.olderThan()) > 0;
          case "budget" -> table.maxCount() != null || table.maxSize() != null;
          case "pressure" -> table.minFree() != null;
          default -> false;
        };
  }

  private void restoreAll() throws IOException {
    List<String> faults = new ArrayList<>();
    try (GcService service = service(host)) {
      Set<Path> trees = new TreeSet<>(scene.setAside().keySet());
      for (Path tree : trees) {
        // A companion must have come back with its main tree.
        if (tree.equals(PolicyScene.mainOf(tree)) || !trees.contains(PolicyScene.mainOf(tree))) {
          log.add("restored: " + service.restore(List.of(BytePath.of(tree))).results());
        }
        counts.add("grace: trees restored");
        if (!scene.isWhole(tree, tree)) {
          faults.add("not restored as it was: " + tree);
        }
      }
    }
    note(Finding.Kind.HARM, faults);
  }

  private static Map<BytePath, String> fates(SweepReport sweep) {
    return sweep.report().results().stream()
        .filter(row -> row.outcome() != Outcome.ABSENT)
        .collect(Collectors.toMap(Result::path, PolicyRound::fate, (a, b) -> a + b, TreeMap::new));
  }

  private static String fate(Result row) {
    return row.outcome().stays() ? Round.verdict(row) : row.action() + " for " + row.motive();
  }

  private void note(Finding.Kind kind, List<String> evidence) {
    if (!evidence.isEmpty()) {
      List<String> lines = new ArrayList<>(evidence);
      lines.add("scene of --policy: " + scene);
      lines.addAll(log);
      lines.replaceAll(line -> line.replace(scene.disk + "/", ""));
      findings.add(new Finding(kind, seed, lines));
    }
  }
}
