package sandboxgc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BytePathTest {
  private static BytePath raw(String bytes) {
    return BytePath.of(bytes.getBytes(ISO_8859_1));
  }

  @Test
  void aPrefixCountsOnlyByWholeComponents() {
    assertThat(raw("/w/run-1/x").startsWith(raw("/w/run-1"))).isTrue();
    assertThat(raw("/w/run-10").startsWith(raw("/w/run-1"))).isFalse();
    assertThat(raw("/w").startsWith(BytePath.ROOT)).isTrue();
  }

  @ParameterizedTest
  @CsvSource({"/, /, ''", "/, /a/b, a/b", "/a, /a, ''", "/a, /a/b/c, b/c"})
  void resolveUndoesRelativeTo(String ancestor, String path, String rest) {
    assertThat(raw(path).relativeTo(raw(ancestor))).isEqualTo(raw(rest));
    assertThat(raw(ancestor).resolve(rest)).isEqualTo(raw(path));
  }

  @Test
  void extraSlashesMakeNoComponents() {
    assertThat(raw("//a///b/").components()).containsExactly(raw("a"), raw("b"));
  }

  @Test
  void theRootIsItsOwnParent() {
    assertThat(raw("/a").parent().parent()).isEqualTo(BytePath.ROOT);
  }

  @Test
  void namesThatDecodeAlikeStayDistinct() {
    assertThat(raw("\377").text()).isEqualTo(raw("\376").text());
    assertThat(raw("\377")).isNotEqualTo(raw("\376"));
    assertThat(raw("\377").isUtf8()).isFalse();
  }

  @Test
  void aJdkPathIsConvertedByteForByte() {
    assertThat(BytePath.of(Path.of(URI.create("file:///no/%ff%20%25"))))
        .isEqualTo(raw("/no/\377 %"));
  }

  @Test
  void charactersThatCouldMisleadAReaderAreEscaped() {
    assertThat(raw("a\n\033\\\377\303")).hasToString("a\\x0a\\x1b\\\\\\xff\\xc3");
    assertThat(BytePath.of("é日" + (char) 0x202e)).hasToString("é日\\xe2\\x80\\xae");
  }
}
