package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.host.Host;
import sandboxgc.it.rig.Services;

/** One scene, one or two collectors in a storm, one calm run, and a look after each. */
final class Round {
  /** The rounds whose seed is a multiple of this run real processes. */
  static final int PROCESS_EVERY = 20;

  private static final int MOST_LINES = 8;

  private final long seed;
  private final Host host;
  private final Counts counts;
  private final Scene scene;
  private final Witness witness;
  private final Meddler meddler;
  private final List<Storm> storms = new ArrayList<>();
  private final List<Finding> findings = new ArrayList<>();

  Round(long seed, Path base, Host host, Counts counts) throws Exception {
    this.seed = seed;
    this.host = host;
    this.counts = counts;
    Dice dice = new Dice(seed);
    scene = new Scene(base, dice.fork(), counts);
    witness = new Witness(scene);
    meddler = new Meddler(scene, dice.fork(), counts);
    for (int i = dice.oneIn(3) ? 2 : 1; i > 0; i--) {
      storms.add(
          seed % PROCESS_EVERY == 0
              ? new ProcessStorm(scene, meddler, dice.fork(), counts)
              : new EmbeddedStorm(host, meddler, dice.fork(), counts));
    }
  }

  List<Finding> play() throws Exception {
    try {
      counts.add("rounds");
      counts.add("rounds with two collectors at once", storms.size() - 1);
      counts.add("watched: files", witness.canaries());
      counts.add("watched: outside mounts", witness.outsideMounts());
      weather();
      if (!note(Finding.Kind.HARM, witness.harm())) {
        clearOrphans();
        calm();
      }
      return findings;
    } finally {
      scene.dismantle();
    }
  }

  private void weather() throws IOException, InterruptedException {
    List<BytePath> paths = scene.asked.stream().map(Calls::bytes).toList();
    List<FutureTask<List<BytePath>>> runs =
        storms.stream().map(storm -> new FutureTask<>(() -> storm.run(paths))).toList();
    runs.forEach(run -> new Thread(run).start());
    Set<BytePath> removed = new HashSet<>();
    for (FutureTask<List<BytePath>> run : runs) {
      try {
        removed.addAll(run.get());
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
        Witness.list(scene.work).stream()
            .map(Calls::bytes)
            .filter(removed::contains)
            .map(path -> "reported as removed, but there: " + path)
            .toList());
  }

  private void clearOrphans() throws IOException {
    SlaveView view = new SlaveView(scene);
    if (scene.hasSlaveView() && !meddler.diary().isEmpty() && view.hasOrphanedCopy()) {
      counts.add("rounds in which orphaned copies in a slave view were unmounted by hand");
      view.unmountDoomedCopies();
    }
  }

  private void calm() throws IOException {
    List<BytePath> paths =
        Stream.concat(scene.asked.stream(), meddler.strays().stream()).map(Calls::bytes).toList();
    Map<BytePath, String> expected =
        scene.kept.entrySet().stream()
            .collect(Collectors.toMap(e -> Calls.bytes(e.getKey()), e -> "kept/" + e.getValue()));
    List<String> surprises = new ArrayList<>();
    for (Result result : Services.on(host).collect(paths, Options.builder().build()).results()) {
      String verdict = verdict(result);
      counts.add("outcomes in the calm: " + verdict);
      String wanted = expected.getOrDefault(result.path(), "removed|absent");
      if (!verdict.matches(wanted)) {
        surprises.add(
            result.path() + " is " + verdict + ", not " + wanted + ": " + result.detail());
      }
    }
    surprises.addAll(witness.leftovers());
    note(Finding.Kind.HARM, witness.harm());
    note(Finding.Kind.UNFINISHED, surprises);
  }

  static String verdict(Result result) {
    return result.outcome() + (result.reason() == null ? "" : "/" + result.reason());
  }

  /** Returns whether there was anything to note. */
  private boolean note(Finding.Kind kind, List<String> evidence) {
    if (evidence.isEmpty()) {
      return false;
    }
    List<String> lines = new ArrayList<>(evidence.stream().limit(MOST_LINES).toList());
    lines.add("scene: " + scene + "; collectors: " + storms);
    lines.addAll(meddler.diary());
    findings.add(new Finding(kind, seed, lines));
    return true;
  }
}
