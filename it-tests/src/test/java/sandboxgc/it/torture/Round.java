package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.host.Host;

/** One scene, one or two disturbed collectors, one calm run, and a comparison after each. */
final class Round {
  /** The rounds whose seed is a multiple of this run real processes. */
  static final int PROCESS_EVERY = 20;

  private static final int MOST_LINES = 8;

  private final long seed;
  private final Scene scene;
  private final Host host;
  private final Choices random;
  private final Counts counts;
  private final Baseline baseline;
  private final SceneChanger changer;
  private final Task.Manner manner;
  private final GraceCheck grace;
  private final List<DisturbedRun> runs = new ArrayList<>();
  private final List<Finding> findings = new ArrayList<>();

  static List<Finding> play(long seed, Path base, Host host, Counts counts) throws Exception {
    Choices random = new Choices(seed);
    try (Scene scene = new Scene(base, random.fork(), counts)) {
      scene.fill(host);
      return new Round(seed, scene, host, random, counts).play();
    } catch (Exception failure) {
      throw new IllegalStateException("the round with --seed " + seed + " broke off", failure);
    }
  }

  private Round(long seed, Scene scene, Host host, Choices random, Counts counts)
      throws IOException {
    this.seed = seed;
    this.scene = scene;
    this.host = host;
    this.random = random;
    this.counts = counts;
    baseline = new Baseline(scene);
    manner =
        List.of(Task.Manner.AT_ONCE, Task.Manner.WITH_GRACE, Task.Manner.BY_PLAN)
            .get(Math.floorMod(seed, 3));
    grace = new GraceCheck(scene, counts);
    boolean byBudget = seed / 3 % 3 == 1;
    boolean withQuota = scene.hasPolicy && random.oneIn(5);
    // A sandbox that was changed cannot be counted against the quota.
    changer = new SceneChanger(scene, random.fork(), withQuota ? 1 : 12, counts);
    for (int i = random.oneIn(3) ? 2 : 1; i > 0; i--) {
      Path through = scene.anyPathToWork(random);
      Task task =
          withQuota
              ? new Task(Task.Way.SWEEP, manner, through, (long) random.between(0, 2), byBudget)
              : new Task(anyWay(true), manner, through, null, byBudget);
      counts.add("collectors: for a budget", byBudget && task.way() == Task.Way.SWEEP ? 1 : 0);
      counts.add("collectors: through " + through.getFileName());
      runs.add(
          seed % PROCESS_EVERY == 0
              ? new ProcessRun(scene, task, changer, random.fork(), counts)
              : new EmbeddedRun(scene, task, host, changer, random.fork(), counts));
    }
  }

  private Task.Way anyWay(boolean mayPrune) {
    Task.Way way = scene.hasPolicy ? random.pick(List.of(Task.Way.values())) : Task.Way.RM;
    return way == Task.Way.PRUNE && !mayPrune ? Task.Way.SWEEP : way;
  }

  private List<Finding> play() throws Exception {
    counts.add("rounds");
    counts.add("rounds with two collectors at once", runs.size() - 1);
    counts.add("watched: files", baseline.canaries());
    counts.add("watched: outside mounts", baseline.outsideMounts());
    runDisturbed();
    checkQuota();
    if (runs.stream().allMatch(run -> run.task().sweeps(Task.Manner.WITH_GRACE))) {
      note(Finding.Kind.HARM, grace.losses(changer));
    }
    boolean setAside = runs.stream().anyMatch(run -> run.task().sweeps(Task.Manner.WITH_GRACE));
    if (setAside) {
      note(Finding.Kind.UNTRUTH, grace.restoreSome(host, random.fork()));
    }
    if (!note(Finding.Kind.HARM, baseline.harm())) {
      runCalm(setAside);
    }
    return findings;
  }

  private void runDisturbed() throws IOException, InterruptedException {
    List<FutureTask<List<BytePath>>> started =
        runs.stream().map(run -> new FutureTask<>(run::run)).toList();
    started.forEach(run -> new Thread(run).start());
    Set<BytePath> removed = new HashSet<>();
    for (FutureTask<List<BytePath>> run : started) {
      try {
        run.get().forEach(path -> removed.add(scene.real(path)));
      } catch (ExecutionException crash) {
        Throwable cause = crash.getCause();
        note(
            Finding.Kind.CRASH,
            Stream.concat(Stream.of(cause), Stream.of(cause.getStackTrace()))
                .map(String::valueOf)
                .toList());
      }
    }
    note(
        Finding.Kind.UNTRUTH,
        Baseline.list(scene.work).stream()
            .map(Calls::bytes)
            .filter(removed::contains)
            .map(path -> "reported as removed, but there: " + path)
            .toList());
  }

  /** An unmount counts against a quota as a removal does. Either every run has one, or none has. */
  private void checkQuota() throws IOException {
    if (runs.get(0).task().quota() == null) {
      return;
    }
    counts.add("rounds with a quota");
    long allowed = runs.stream().mapToLong(run -> run.task().quota()).sum();
    List<Path> touched =
        baseline.touched().stream()
            .filter(top -> !changer.hasVisited(top))
            .map(top -> scene.mainOf.getOrDefault(top, top))
            .distinct()
            .toList();
    if (touched.size() > allowed) {
      note(
          Finding.Kind.HARM,
          List.of(
              "the quota is "
                  + allowed
                  + ", but these were touched: "
                  + touched.stream().map(Calls::bytes).toList()));
    }
  }

  /** Only a sweep finds what is set aside, or has come back without its deadline. */
  private void runCalm(boolean afterGrace) throws IOException {
    Path through = scene.anyPathToWork(random);
    if (afterGrace) {
      grace.removeInnerTrees(host);
    }
    // What was moved out of a sandbox has no deadline.
    Task task =
        new Task(
            afterGrace ? Task.Way.SWEEP : anyWay(scene.allScheduled && changer.strays().isEmpty()),
            manner == Task.Manner.WITH_GRACE ? Task.Manner.ENDING_GRACE : manner,
            scene.reachesAllMounts(through) ? through : scene.work,
            null,
            false);
    counts.add("calm runs: " + task.way());
    counts.add("calm runs: by a plan", task.sweeps(Task.Manner.BY_PLAN) ? 1 : 0);
    List<Path> asked = Stream.concat(scene.asked.stream(), changer.strays().stream()).toList();
    List<String> surprises = new ArrayList<>();
    for (Result result : task.run(scene, asked, host, Options.builder().build()).results()) {
      String verdict = verdict(result);
      counts.add("outcomes, calm: " + verdict);
      String wanted = expected(scene.real(result.path()));
      // What was alive is not in a plan, and apply does not look at it again.
      boolean unplanned =
          task.sweeps(Task.Manner.BY_PLAN)
              && wanted.matches("kept/(locked|in-use|exported)")
              && verdict.equals("kept/limit");
      if (!verdict.matches(wanted) && !unplanned) {
        surprises.add(
            result.path() + " is " + verdict + ", not " + wanted + ": " + result.detail());
      }
    }
    surprises.addAll(baseline.leftovers(task.way()));
    String calm = "calm run: " + task;
    note(Finding.Kind.HARM, baseline.harm(), calm);
    note(Finding.Kind.UNFINISHED, surprises, calm);
  }

  /** Returns a pattern for the verdict. A scheduled directory stays with its sandbox. */
  private String expected(BytePath path) {
    return scene.kept.entrySet().stream()
        .filter(sandbox -> path.startsWith(Calls.bytes(sandbox.getKey())))
        .map(sandbox -> "kept/" + sandbox.getValue())
        .findAny()
        .orElse("removed|absent");
  }

  static String verdict(Result result) {
    return result.outcome() + (result.reason() == null ? "" : "/" + result.reason());
  }

  /** Returns whether there was anything to note. */
  private boolean note(Finding.Kind kind, List<String> evidence, String... circumstances) {
    if (evidence.isEmpty()) {
      return false;
    }
    List<String> lines = new ArrayList<>(evidence.stream().limit(MOST_LINES).toList());
    lines.add("scene: " + scene + "; collectors: " + runs);
    lines.addAll(changer.log());
    lines.addAll(List.of(circumstances));
    findings.add(new Finding(kind, seed, lines));
    return true;
  }
}
