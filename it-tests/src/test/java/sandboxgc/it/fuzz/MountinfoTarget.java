package sandboxgc.it.fuzz;

import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.mount.Folding;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;

/** Any table, however torn, is a tree of all its mounts, and can be planned on. */
public final class MountinfoTarget {
  private static final List<BytePath> DOOMED =
      List.of(BytePath.of("/w/a"), BytePath.of("/w/b"), BytePath.of("/v/a/d"));

  private MountinfoTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    Refusal.unless(RefusedException.class, () -> MountInfo.parse(input, "input"))
        .ifPresent(MountinfoTarget::check);
  }

  private static void check(MountTable table) {
    assertThat(table.root().subtree().stream().map(Mount::id).toList())
        .doesNotHaveDuplicates()
        .containsAll(table.rows().stream().map(MountRow::id).collect(toSet()));
    for (MountRow row : table.rows()) {
      assertThat(row.layers()).noneMatch(layer -> layer.length() == 0);
      assertThat(row.layers().stream().mapToInt(BytePath::length).sum())
          .isLessThanOrEqualTo(row.superOptions().length());
    }
    Set<BytePath> trees = Set.copyOf(Folding.fold(DOOMED, table).values());
    MountIndex mountIndex = new MountIndex(table, List.of(), trees);
    for (BytePath tree : trees) {
      for (boolean lazy : List.of(false, true)) {
        if (UnmountPlan.of(mountIndex, tree, lazy) instanceof UnmountPlan.Steps plan) {
          check(plan, mountIndex, tree);
        }
      }
    }
  }

  /** Each step is on a mount of the tree that is still there, and sits on one that is too. */
  private static void check(UnmountPlan.Steps plan, MountIndex mountIndex, BytePath tree) {
    Set<Mount> gone = new HashSet<>();
    for (UnmountPlan.Step step : plan.steps()) {
      assertThat(mountIndex.treesOver(step.mount())).contains(tree);
      assertThat(gone).doesNotContain(step.mount(), step.mount().parent());
      if (step.action() != UnmountPlan.Action.ISOLATE) {
        gone.add(step.mount());
      }
    }
    assertThat(plan.steps().isEmpty()).isEqualTo(mountIndex.mountsOn(tree).isEmpty());
  }
}
