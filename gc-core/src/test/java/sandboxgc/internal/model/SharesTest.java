package sandboxgc.internal.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SharesTest {
  @ParameterizedTest
  @CsvSource({
    "85%,0.85,85%",
    "85 %,0.85,85%",
    "0.85,0.85,85%",
    ".5,0.5,50%",
    "0.5%,0.005,0.5%",
    "1,1,100%",
    "0,0,0%"
  })
  void percentagesAndFractionsAreReadAndWritten(String text, double share, String written) {
    assertThat(Shares.parse(text)).isEqualTo(share);
    assertThat(Shares.format(share)).isEqualTo(written);
  }

  @ParameterizedTest
  @ValueSource(strings = {"85", "101%", "-5%", "0,85", "NaN", "%", ""})
  void aMalformedShareIsRefusedWithAnExample(String text) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Shares.parse(text))
        .withMessageContaining("85% or 0.85");
  }
}
