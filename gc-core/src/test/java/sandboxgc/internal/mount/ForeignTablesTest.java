package sandboxgc.internal.mount;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;

class ForeignTablesTest {
  private static final String OWN =
      """
      1 0 8:1 / / rw - ext4 /dev/sda rw
      2 1 8:1 /volumes/v /work/a/data rw shared:1 - ext4 /dev/sda rw
      """;

  private final MountTable own = Tables.parse(OWN);
  private final ForeignTables tables =
      new ForeignTables(own, new LocationIndex(own, List.of(BytePath.of("/work/a"))));

  private List<Integer> kept(String rows) {
    String table = "10 9 8:1 /images/c / rw - ext4 /dev/sda rw\n" + rows.replace(";", "\n") + "\n";
    return tables.parse(table.getBytes(UTF_8)).rows().stream()
        .map(MountRow::id)
        .filter(id -> id != 10)
        .toList();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "11 10 8:1 /work/a/out /in rw - ext4 /dev/sda rw",
        "11 10 8:1 /work /view rw - ext4 /dev/sda rw",
        "11 10 0:5 / /up rw - tmpfs none rw;12 11 8:1 /work/a /up/in rw - ext4 /dev/sda rw",
        "13 12 0:6 / /host/work/a/x/y rw - tmpfs none rw;12 11 0:5 / /host/work/a/x rw - tmpfs none rw;11 10 8:1 / /host rw - ext4 /dev/sda rw",
        "11 10 8:1 /volumes/v /v rw master:1 - ext4 /dev/sda rw;12 11 0:5 / /v/sub rw - tmpfs none rw",
        "11 10 0:7 / /merged rw - overlay none rw,lowerdir=/x",
        "11 10 7:3 / /image rw - ext4 /dev/disk/by-label/x rw",
        "11 10 0:8 / /share rw - fuse none rw"
      })
  void everyMountThatCanConcernATreeIsKept(String rows) {
    assertThat(kept(rows)).hasSize(rows.split(";", -1).length);
  }

  @Test
  void mountsThatLieElsewhereAreLeftOutAndSoAreTheirFiles() {
    assertThat(
            kept(
                "11 10 8:1 /work/b /in rw - ext4 /dev/sda rw;12 10 0:5 / /work/a rw - tmpfs none rw"))
        .isEmpty();
    assertThat(tables.liesElsewhere(12, BytePath.of("/work/a/f"))).isTrue();
  }

  @ParameterizedTest
  @CsvSource({
    "11, /host/work/b/f, true",
    "11, /host/work/a/f, false",
    "11, /work/b/f, false",
    "11, , false",
    "12, /host/work/a/x/f, false",
    "99, /work/b/f, false",
    "-1, /work/b/f, false"
  })
  void aFileLiesElsewhereOnlyIfItsMountAndPathSaySo(int mount, String path, boolean elsewhere) {
    kept("11 10 8:1 / /host rw - ext4 /dev/sda rw;12 11 0:55 / /host/work/a/x rw - tmpfs none rw");

    assertThat(tables.liesElsewhere(mount, path == null ? null : BytePath.of(path)))
        .isEqualTo(elsewhere);
  }

  @Test
  void theSameRowOnAnotherParentIsPlacedAnew() {
    String mount = ";12 11 0:5 / /m/a rw - tmpfs none rw";

    assertThat(kept("11 10 8:1 /other /m rw - ext4 /dev/sda rw" + mount)).isEmpty();
    assertThat(kept("11 10 8:1 /work /m rw - ext4 /dev/sda rw" + mount)).containsExactly(11, 12);
  }
}
