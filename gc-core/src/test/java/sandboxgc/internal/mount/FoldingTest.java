package sandboxgc.internal.mount;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class FoldingTest {
  private static List<String> trees(MountTable table, String... paths) {
    return Folding.fold(Tables.paths(paths), table).values().stream().map(BytePath::text).toList();
  }

  @Test
  void duplicatesAndNestedPathsFoldIntoTheOutermost() {
    assertThat(trees(Tables.of(), "/w/a/b/c", "/w/a", "/w/a/b", "/w/a", "/w/ab"))
        .containsExactly("/w/a", "/w/a", "/w/a", "/w/ab");
  }

  @Test
  void aPathInAMountFoldsIntoTheTreeAroundThatMount() {
    assertThat(trees(Tables.of("2 1 2 / /w/a/data"), "/w/a/data/x", "/w/a")).containsOnly("/w/a");
  }

  @Test
  void pathsFoldAcrossViewsOfOneFilesystem() {
    assertThat(trees(Tables.of("2 1 1 /w /view"), "/w/a", "/view/a/b", "/view/a"))
        .containsOnly("/w/a");
  }

  @Test
  void viewsOfOneTreeFoldIntoTheOneThatHasTheMounts() {
    assertThat(trees(Tables.of("2 1 1 /w /view", "3 1 3 / /w/a/data"), "/view/a", "/w/a"))
        .containsOnly("/w/a");
  }

  @Test
  void twoMountPointsOfOneVolumeStayApart() {
    assertThat(trees(Tables.of("2 1 2 / /w/a", "3 1 2 / /w/b"), "/w/a", "/w/b"))
        .containsExactly("/w/a", "/w/b");
  }
}
