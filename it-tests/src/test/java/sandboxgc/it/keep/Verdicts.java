package sandboxgc.it.keep;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.it.rig.Run;

/** What a way in has said about trees, such as "kept/pinned". The first word on a tree stands. */
final class Verdicts {
  /** The verdict on a protected path. */
  static final String REFUSED = "refused";

  private final Map<Tree, String> reportedPaths = new HashMap<>();
  private final Map<String, String> byPath = new HashMap<>();

  /** Call it before the removal, while the trees' paths can be resolved. */
  Verdicts(List<Tree> trees) throws IOException {
    for (Tree tree : trees) {
      reportedPaths.put(tree, tree.reported().toString());
    }
  }

  String of(Tree tree) {
    return byPath.getOrDefault(reportedPaths.get(tree), "nothing");
  }

  /** Notes the report of a command that was given these trees. */
  void add(Run run, List<Tree> trees) throws IOException {
    assertThat(run.err()).doesNotContain("\tat ");
    if (run.code() == 2) {
      addRefusal(trees);
      return;
    }
    for (Map<String, Object> row : run.rows("sandboxes")) {
      put(row.get("path"), row.get("outcome"), row.get("reason"));
    }
  }

  void add(Report report) {
    report.results().forEach(result -> add(result.path(), result.outcome(), result.reason()));
  }

  void add(BytePath path, Outcome outcome, Reason reason) {
    put(path.text(), outcome, reason);
  }

  void addRefusal(List<Tree> trees) {
    trees.forEach(tree -> byPath.putIfAbsent(reportedPaths.get(tree), REFUSED));
  }

  private void put(Object path, Object outcome, Object reason) {
    byPath.putIfAbsent(path.toString(), outcome + (reason == null ? "" : "/" + reason));
  }
}
