package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.model.Rows;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Folding;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * The survey of resolved paths that were named, by hand or by their deadlines. The trash that
 * earlier runs left of them goes too, and is told on their rows.
 */
public final class PathSurvey {
  private final Map<BytePath, BytePath> treeOf;
  private final EarlierTrash trash = new EarlierTrash();
  private final Survey survey;

  /**
   * Looks for their trash.
   *
   * @param taken the trash that the sweep of the same dry run would have deleted by now
   * @param disk the directory whose filesystem they are to relieve, or null
   */
  public PathSurvey(
      Node node,
      KeepSources sources,
      Request request,
      List<BytePath> paths,
      Set<BytePath> taken,
      @Nullable RootScan disk) {
    // Deadlines are folded by the planner, since one that is held must not hold those in it.
    if (request.goal().isByHand()) {
      treeOf = Folding.fold(paths, sources.table());
    } else {
      treeOf = new LinkedHashMap<>();
      paths.forEach(path -> treeOf.put(path, path));
    }
    Map<BytePath, List<BytePath>> nested = new HashMap<>();
    treeOf.forEach(
        (path, tree) -> {
          if (!path.equals(tree)) {
            nested.computeIfAbsent(tree, any -> new ArrayList<>()).add(path);
          }
        });
    Set<BytePath> trees = new LinkedHashSet<>(treeOf.values());
    if (request.goal().kind() != Goal.Kind.UNMOUNT && disk == null) {
      trees.addAll(
          trash.find(trees, taken, node.files(), node.watchdog().workers(request.options())));
      trees.removeIf(tree -> trash.failureBeside(tree) != null);
    }
    survey = Survey.ofPaths(node, sources, request, trees, nested, disk);
  }

  public Survey survey() {
    return survey;
  }

  /** Trash in a directory that cannot be listed would never be found again. */
  public boolean canFindTrashIn(BytePath directory) {
    return trash.canBeFoundIn(directory);
  }

  /** Returns the rows of paths that are final once these trees are gone. */
  public List<Result> finalRows(List<Result> gone) {
    List<Result> rows = new ArrayList<>();
    for (Result row : gone) {
      if (treeOf.containsKey(row.path()) && trash.of(row.path()).isEmpty()) {
        rows.add(row);
        survey.observer().nestedIn(row.path()).forEach(path -> rows.add(nested(path, row)));
      }
    }
    return rows;
  }

  /** Returns a row for each distinct path, in their order, from the rows of the survey's trees. */
  public Map<BytePath, Result> results(Map<BytePath, Result> rows) {
    Map<BytePath, Result> results = new LinkedHashMap<>();
    treeOf.forEach(
        (path, tree) -> {
          Verdict unknown = trash.failureBeside(tree);
          Result row = unknown != null ? unknown.on(tree) : requireNonNull(rows.get(tree));
          for (BytePath found : trash.of(tree)) {
            row = Rows.withTrash(row, requireNonNull(rows.get(found)));
          }
          results.put(path, path.equals(tree) ? row : nested(path, row));
        });
    return results;
  }

  /** A path in a volume only goes out of sight when the tree around it is deleted. */
  private Result nested(BytePath path, Result tree) {
    MountTable table = survey.observer().sources().table();
    Mount mount = table.holding(path);
    boolean isInVolume =
        tree.action() == Action.DELETE
            && mount.target().startsWith(tree.path())
            && !table.ownTmpfsIn(tree.path()).contains(mount);
    return isInVolume
        ? Verdict.of(Outcome.ABSENT, "nothing is deleted through the mount at " + mount.target())
            .on(path)
        : Rows.nested(path, tree, null);
  }

  /** Returns what would become of each path. */
  public Map<BytePath, Result> foresee() {
    return results(survey.foresee(survey.plan()));
  }
}
