package sandboxgc.internal.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;

class GlobTest {
  private static boolean matches(Glob glob, String path) {
    Glob.Cursor cursor = Glob.start(List.of(glob));
    for (BytePath name : BytePath.of(path).components()) {
      cursor = cursor.down(name);
    }
    return cursor.matched() != null;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "*|job|job/sub",
        "*|job|.hidden",
        ".*|.hidden|job",
        "*/runs/*|a/runs/b|a/runs",
        "./job-*/|job-1|Job-1",
        "job-?|job-😀|job-12",
        "[a-c]x|bx|dx",
        "[!a-c]x|dx|bx",
        "a[\\-_]|a-|a]",
        "a[\\]]|a]|a\\",
        "a\\*|a*|ab",
        "*a*b|xaaab|xaba",
        "{a,b/c}|b/c|b",
        "{a,b{1,2}}|b2|b",
        "{id}|{id}|id",
        "{a\\,b,c}|a,b|b"
      })
  void aPatternMatchesAsInAShell(String pattern, String match, String other) {
    assertThat(matches(Glob.choosing(pattern), match)).isTrue();
    assertThat(matches(Glob.choosing(pattern), other)).isFalse();
  }

  @ParameterizedTest
  @CsvSource({"*,.hidden", "**/keep,keep", "**/keep,a/.b/keep", "a/**,a"})
  void anExcludeAlsoMatchesDotsAndAnyDepth(String pattern, String path) {
    assertThat(matches(Glob.sparing(pattern), path)).isTrue();
  }

  @ParameterizedTest
  @CsvSource({"caf\u00e9*,cafe\u0301s", "cafe\u0301*,caf\u00e9s", "caf[\u00e0-\u00e9],caf\u00e9"})
  void anExcludeMatchesAnAccentWhetherComposedOrNot(String pattern, String path) {
    assertThat(matches(Glob.sparing(pattern), path)).isTrue();
    assertThat(matches(Glob.sparing(pattern), "cafe")).isFalse();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "/work/*|absolute",
        "{a,/b}|absolute",
        "../*|out of the root",
        ".|no directory",
        "''|no directory",
        "**/x|one '*' for each level",
        "[a|without its",
        "{a,b|partner",
        "[[:digit:]]|range",
        "[9-0]|backwards",
        "job{1..3}|range in braces"
      })
  void aPatternThatWouldMisleadIsRefused(String pattern, String cause) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Glob.choosing(pattern))
        .withMessageContaining(cause);
  }

  @Test
  void aPatternWithTooManyAlternativesIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Glob.sparing("{a,b}".repeat(30)))
        .withMessageContaining("alternatives");
  }

  @Test
  void aPatternWithHundredsOfDoubleStarsIsRefused() {
    assertThatThrownBy(() -> Glob.sparing("**/".repeat(500) + "{a,b}".repeat(8)))
        .hasMessageContaining("more than 8 times");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "a,b|a|c",
        "a, b*,|b1|c",
        "a,b|a,b|a,c",
        "x{1,2},b|x2|2",
        "a\\,b|a,b|a",
        "a[,.]b|a.b|a"
      })
  void anExcludeWithACommaMatchesBothTheWholeAndItsParts(
      String pattern, String spared, String other) {
    assertThat(matches(Glob.sparing(pattern), spared)).isTrue();
    assertThat(matches(Glob.sparing(pattern), other)).isFalse();
  }

  @ParameterizedTest
  @CsvSource({"a", "b"})
  void aCommaInAMatchPatternIsOnlyACharacter(String name) {
    assertThat(matches(Glob.choosing("a,b"), name)).isFalse();
  }

  @Test
  void anExcludeThatMayListAnAbsolutePathIsRefusedUnlessItsCommaIsEscaped() {
    assertThatThrownBy(() -> Glob.sparing("a,/work/b")).hasMessageContaining("absolute");
    assertThat(matches(Glob.sparing("a\\,/work/b"), "a,/work/b")).isTrue();
  }
}
