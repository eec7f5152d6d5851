package sandboxgc.internal.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class UnmountPlanTest {
  private static final BytePath TREE = BytePath.of("/w/a");

  private static List<String> plan(boolean lazy, String... rows) {
    UnmountPlan plan =
        UnmountPlan.of(new MountIndex(Tables.of(rows), List.of(), List.of(TREE)), TREE, lazy);
    return plan instanceof UnmountPlan.Steps steps
        ? steps.steps().stream().map(step -> step.action() + " " + step.mount().id()).toList()
        : List.of(((UnmountPlan.Unsafe) plan).verdict().reason().name());
  }

  private static List<String> plan(String... rows) {
    return plan(false, rows);
  }

  @Test
  void childrenGoBeforeParentsAndCoversBeforeWhatTheyHide() {
    assertThat(
            plan(
                "2 1 2 / /w/a/x/y",
                "3 1 3 / /w/a/x",
                "4 3 4 / /w/a/x/z",
                "5 3 5 / /w/a/x",
                "6 1 6 / /w/ab"))
        .containsExactly("UNMOUNT 5", "UNMOUNT 4", "UNMOUNT 3", "UNMOUNT 2");
  }

  @Test
  void aSharedBindIsIsolatedBeforeItsChildrenGo() {
    assertThat(
            plan(
                "2 1 2 / /dev shared:1",
                "3 2 3 / /dev/pts",
                "4 1 2 / /w/a/dev shared:1",
                "5 4 3 / /w/a/dev/pts"))
        .containsExactly("ISOLATE 4", "UNMOUNT 5", "UNMOUNT 4");
  }

  @Test
  void aCoveredSharedBindCannotBeIsolated() {
    assertThat(
            plan(
                "2 1 2 / /dev shared:1",
                "3 2 3 / /dev",
                "4 1 2 / /w/a/dev shared:1",
                "5 4 3 / /w/a/dev"))
        .containsExactly("PROPAGATES");
  }

  @Test
  void aMountAndItsPropagatedCopyTakeOneStep() {
    assertThat(
            plan(
                "2 1 2 / /w shared:1",
                "3 1 2 / /view master:1",
                "4 2 3 / /w/a/data",
                "5 3 3 / /view/a/data"))
        .containsExactly("UNMOUNT 4");
  }

  @Test
  void aMountThroughAnUnrelatedViewDoesNotBelongToTheTree() {
    assertThat(plan("2 1 1 /w /view", "3 2 3 / /view/a/data")).containsExactly("EXPORTED");
  }

  @Test
  void aMountOnTheWayToTheTreeIsNeverPlanned() {
    BytePath tree = BytePath.of("/w/w");
    MountIndex mountIndex =
        new MountIndex(
            Tables.parse(
                "1 0 0:1 / / rw shared:1 - tmpfs t rw\n2 1 0:1 / /w rw shared:1 - tmpfs t rw"),
            List.of(),
            List.of(tree));
    assertThat(UnmountPlan.of(mountIndex, tree, false)).isInstanceOf(UnmountPlan.Unsafe.class);
  }

  @Test
  void onlyLazyDetachesAMountThatMayHangWithItsChildren() {
    String[] rows = {"2 1 2 / /w/a/nfs - nfs4", "3 2 3 / /w/a/nfs/x"};
    assertThat(plan(rows)).containsExactly("UNMOUNT 3", "UNMOUNT 2");
    assertThat(plan(true, rows)).containsExactly("DETACH 2");
  }

  @Test
  void aVeryHighStackIsPlanned() {
    assertThat(
            plan(
                IntStream.range(1, 30_000)
                    .mapToObj(id -> (id + 1) + " " + id + " 2 / /w/a")
                    .toArray(String[]::new)))
        .hasSize(29_999);
  }
}
