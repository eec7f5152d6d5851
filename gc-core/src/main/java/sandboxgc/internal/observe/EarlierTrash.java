package sandboxgc.internal.observe;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** The trash that earlier runs left of a batch's trees. */
final class EarlierTrash {
  private final Set<BytePath> unlistable = new HashSet<>();
  private final Map<BytePath, Verdict> failures = new HashMap<>();
  private final Map<BytePath, List<BytePath>> ofTree = new HashMap<>();

  /** Lists each parent once, and returns the trash that is neither among the trees nor taken. */
  List<BytePath> find(Set<BytePath> trees, Set<BytePath> taken, HostFiles files, Workers workers) {
    Map<BytePath, List<BytePath>> byParent = new LinkedHashMap<>();
    for (BytePath tree : trees) {
      byParent.computeIfAbsent(tree.parent(), any -> new ArrayList<>()).add(tree);
    }
    List<List<BytePath>> groups = List.copyOf(byParent.values());
    List<StepResult<Map<BytePath, BytePath>>> listings =
        workers.map(groups, (siblings, heartbeat) -> Trash.find(files, siblings, heartbeat));
    List<BytePath> found = new ArrayList<>();
    for (int i = 0; i < groups.size(); i++) {
      BytePath parent = groups.get(i).get(0).parent();
      listings
          .get(i)
          .orElse(failure -> noteFailure(parent, failure))
          .forEach(
              (trash, original) -> {
                if (!trees.contains(trash) && !taken.contains(trash)) {
                  found.add(trash);
                  ofTree.computeIfAbsent(original, any -> new ArrayList<>()).add(trash);
                }
              });
    }
    return found;
  }

  private Map<BytePath, BytePath> noteFailure(BytePath parent, Verdict failure) {
    if (failure.reason() == Reason.PERMISSION) {
      unlistable.add(parent);
    } else {
      failures.put(parent, failure);
    }
    return Map.of();
  }

  List<BytePath> of(BytePath tree) {
    return ofTree.getOrDefault(tree, List.of());
  }

  /** Returns why the tree's trash could not be looked for, or null. */
  @Nullable Verdict failureBeside(BytePath tree) {
    return failures.get(tree.parent());
  }

  /** Trash in a directory that cannot be listed would never be found again. */
  boolean canBeFoundIn(BytePath directory) {
    return !unlistable.contains(directory);
  }
}
