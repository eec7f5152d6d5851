package sandboxgc.internal.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class MountTableTest {
  private static int visible(MountTable table, String path) {
    return table.visibleAt(BytePath.of(path)).id();
  }

  @Test
  void parentIdsAndNotTheOrderOfRowsDecideWhatIsOnTop() {
    MountTable table = Tables.of("4 3 4 / /a", "2 1 2 / /a/b", "3 1 3 / /a");
    assertThat(visible(table, "/a/b")).isEqualTo(4);
    assertThat(visible(table, "/ab")).isEqualTo(1);
  }

  @Test
  void anAnswerDependsNeitherOnTheQuestionBeforeNorOnExtraSlashes() {
    MountTable table = Tables.of("2 1 2 / /a", "3 2 3 / /a/b", "4 3 4 / /a/b", "5 1 5 / /");
    Map<String, Integer> mounts =
        Map.of(
            "/",
            1,
            "/c",
            1,
            "/a",
            2,
            "//a",
            2,
            "/a/",
            2,
            "/a/c",
            2,
            "/a/b",
            4,
            "/a//b",
            4,
            "/a/b//",
            4,
            "/a/b/c/d",
            4);
    for (String before : mounts.keySet()) {
      mounts.forEach(
          (path, id) -> {
            visible(table, before);
            assertThat(visible(table, path)).as("%s after %s", path, before).isEqualTo(id);
          });
    }
  }

  @Test
  void anEntryIsLocatedBeneathWhatIsMountedOnIt() {
    assertThat(Tables.of("2 1 2 /sub /w", "3 2 3 / /w/a").locate(BytePath.of("/w/a")))
        .isEqualTo(new Location("0:2", BytePath.of("/sub/a")));
  }

  @Test
  void theRootMayBeItsOwnParent() {
    assertThat(Tables.parse("5 5 0:1 / / rw - rootfs none rw").root().id()).isEqualTo(5);
  }

  @Test
  void aTableFromAChrootGetsAStandInRoot() {
    MountTable table = Tables.parse("5 2 0:1 / /proc rw - proc none rw");
    assertThat(visible(table, "/w")).isEqualTo(MountTable.UNLISTED);
    assertThat(visible(table, "/proc/1")).isEqualTo(5);
  }

  @Test
  void aTornTableLosesNoMountAndHoldsNoneTwice() {
    MountTable table =
        Tables.of("2 3 2 / /a", "3 2 3 / /a/b", "4 1 4 / /old", "4 1 4 / /new", "5 99 5 / /c");
    assertThat(table.root().subtree())
        .extracting(Mount::id)
        .containsExactlyInAnyOrder(1, 2, 3, 4, 5);
    assertThat(visible(table, "/new")).isEqualTo(4);
  }
}
