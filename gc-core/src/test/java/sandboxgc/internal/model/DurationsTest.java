package sandboxgc.internal.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DurationsTest {
  @ParameterizedTest
  @CsvSource({
    "90s,PT90S",
    "15m,PT15M",
    "1h30m,PT90M",
    "1H30M,PT90M",
    "1h 30min,PT90M",
    "7d,P7D",
    "7D,P7D",
    "' 7 Days ',P7D",
    "15mins,PT15M",
    "2hrs,PT2H",
    "1.5weeks,PT252H",
    ".5h,PT30M",
    "250ms,PT0.25S",
    "0s,PT0S",
    "P1DT2H,PT26H",
    "PT15M,PT15M",
    "p2w,P14D"
  })
  void everySpellingOfADurationIsRead(String text, Duration expected) {
    assertThat(Durations.parse(text)).isEqualTo(expected);
  }

  @ParameterizedTest
  @CsvSource({
    "7,without a unit",
    "2030-01-01,is a date",
    "12:30,time of day",
    "1h30,without a unit",
    "'1,5h',without a unit",
    "6M,minutes or months",
    "1d6M,minutes or months",
    "P1M,not a duration",
    "-1h,negative",
    "'',not a duration",
    "1y,unknown unit",
    "7d ago,not a duration",
    "99999999999999999999d,100 years"
  })
  void anUnclearDurationIsRefusedWithItsCause(String text, String cause) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Durations.parse(text))
        .withMessageContaining(cause);
  }

  @ParameterizedTest
  @CsvSource({"PT67H12M,2d19h", "P7D,7d", "PT61S,1m1s", "PT0.25S,250ms", "PT0S,0s", "PT-5S,0s"})
  void aDurationIsWrittenInItsTwoLargestUnits(Duration duration, String expected) {
    assertThat(Durations.format(duration)).isEqualTo(expected);
  }
}
