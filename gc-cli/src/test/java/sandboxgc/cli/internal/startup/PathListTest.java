package sandboxgc.cli.internal.startup;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.charset.Charset;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

class PathListTest {
  private final PathList list = new PathList(path -> path, BytePath.of("/w/a")::equals);

  private List<String> read(byte[] content, boolean nulSeparated) {
    list.read("list", content, nulSeparated);
    return list.paths().stream().map(BytePath::text).toList();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "/w/a\n/w/b c\n",
        "/w/a\n/w/b c",
        "/w/a\r\n/w/b c\r\n",
        "/w/a\r/w/b c\r",
        "\uFEFF/w/a\n\n \t\n/w/b c\n"
      })
  void linesAreReadHoweverAnEditorSavedThem(String text) {
    assertThat(read(text.getBytes(UTF_8), false)).containsExactly("/w/a", "/w/b c");
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-16LE", "UTF-16BE"})
  void aListInUtf16IsReadLikeOneInUtf8(String charset) {
    assertThat(read("\uFEFF/w/é\r\n".getBytes(Charset.forName(charset)), false))
        .containsExactly("/w/é");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{\"schema\":1,\"dry_run\":true}\n",
        "\uFEFF{\r\n  \"kind\" : \"sandbox-gc plan\"\r\n}",
        "would-remove  /w/a\n1 to remove, 2 kept; 0 unmounts (dry run)\n"
      })
  void aPlanOrAReportIsNotTakenForPaths(String text) {
    assertThatThrownBy(() -> read(text.getBytes(UTF_8), false))
        .hasMessageContaining("a plan or a report");
  }

  @Test
  void betweenNulsEveryByteCounts() {
    assertThat(read(" a\r\n\0\0'b'\0".getBytes(UTF_8), true)).containsExactly(" a\r\n", "'b'");
  }

  @ParameterizedTest
  @ValueSource(strings = {"/w/a ", "\t/w/a", "\uFEFF/w/a", "\"/w/a\"", "/w/a\0/w/b\0"})
  void aLineThatWouldTakeAGuessIsRefused(String line) {
    assertThatThrownBy(() -> read(("/w/z\n" + line).getBytes(UTF_8), false))
        .isInstanceOf(RefusedException.class)
        .hasMessageStartingWith("list:2: ");
  }

  @Test
  void linesAreRefusedWhereNulsWerePromised() {
    assertThatThrownBy(() -> read("/w/a\n/w/b\n".getBytes(UTF_8), true)).hasMessageContaining("-0");
  }

  @Test
  void anObjectionGetsTheLineOfItsPath() {
    list.add(BytePath.of("/w/given"));
    read("/w/a\n\n/usr\n".getBytes(UTF_8), false);
    assertThat(list.withLines(new RefusedException(Map.of(BytePath.of("/usr"), "no"))))
        .hasMessage("list:3: no");
  }

  @Test
  void aListThatWasCutOffAtAnAncestorIsRefused() {
    assertThatThrownBy(() -> read("/w/jobs/1\0/w/jobs/".getBytes(UTF_8), true))
        .hasMessageContaining("list:2: the list ends in the middle of a path");
  }

  @Test
  void aNameThatEndsInACarriageReturnIsNotTakenForItsSibling() {
    PathList odd = new PathList(path -> path, path -> true);
    odd.read("list", "/w/a\r\n/w/b\n".getBytes(UTF_8), false);
    assertThat(odd.paths()).containsExactly(BytePath.of("/w/a\r"), BytePath.of("/w/b"));
  }
}
