package sandboxgc.internal.policy;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Rules.Urge;

class RulesTest {
  private static final Instant NOW = Instant.parse("2030-01-01T00:00:00Z");

  private static Policy policy(@Nullable Double headroom) {
    return new Policy(
        List.of(),
        List.of(),
        new AgeLimit(ofDays(7), headroom),
        true,
        false,
        null,
        null,
        null,
        ofMinutes(10),
        null);
  }

  private static Facts aged(Duration age) {
    return new Facts(Facts.Kind.SANDBOX, null, null, null, null, NOW.minus(age));
  }

  private static @Nullable Reason reasonToKeep(Facts facts, Urge urge) {
    return new Rules(policy(null), NOW, new DiskUsage(0, 100, 0, 0)).judge(facts, urge).reason();
  }

  @ParameterizedTest
  @CsvSource({",99,99,P7D", "0.1,50,0,PT67H12M", "0.1,0,50,PT67H12M", "0.1,95,0,PT10M"})
  void headroomShrinksTheAgeDownToMinAge(
      @Nullable Double headroom, long blocks, long inodes, Duration limit) {
    Rules rules = new Rules(policy(headroom), NOW, new DiskUsage(blocks, 100, inodes, 100));

    assertThat(rules.judge(aged(limit), Urge.AGE).outcome()).isEqualTo(Outcome.WOULD_REMOVE);
    assertThat(rules.judge(aged(limit.minusSeconds(1)), Urge.AGE).reason()).isEqualTo(Reason.YOUNG);
    assertThat(rules.expiry(NOW)).isEqualTo(NOW.plus(limit));
  }

  @ParameterizedTest
  @ValueSource(strings = {"BUDGET", "PRESSURE"})
  void onlyMinAgeHoldsAgainstDemand(Urge urge) {
    assertThat(reasonToKeep(aged(ofMinutes(10)), urge)).isNull();
    assertThat(reasonToKeep(aged(ofMinutes(9)), urge)).isEqualTo(Reason.YOUNG);
  }

  @ParameterizedTest
  @ValueSource(strings = {"AGE", "BUDGET", "PRESSURE"})
  void aPinAndALiveJobOutrankAgeAndAPassedDeadline(Urge urge) {
    Instant past = NOW.minus(ofDays(900));
    Verdict pin = Verdict.kept(Reason.PINNED, "pin");

    assertThat(reasonToKeep(new Facts(Facts.Kind.SANDBOX, pin, past, past, "runs", past), urge))
        .isEqualTo(Reason.PINNED);
    assertThat(reasonToKeep(new Facts(Facts.Kind.SANDBOX, null, past, past, "runs", past), urge))
        .isEqualTo(Reason.LIVE);
  }

  @Test
  void onlyPressureOverridesADeadlineThatHasNotCome() {
    Instant due = NOW.plus(ofDays(1));
    Facts scheduled = new Facts(Facts.Kind.SANDBOX, null, due, due, null, NOW.minus(ofDays(30)));

    assertThat(reasonToKeep(scheduled, Urge.AGE)).isEqualTo(Reason.SCHEDULED);
    assertThat(reasonToKeep(scheduled, Urge.BUDGET)).isEqualTo(Reason.SCHEDULED);
    assertThat(reasonToKeep(scheduled, Urge.PRESSURE)).isNull();
  }

  @Test
  void trashIsNeverYoung() {
    assertThat(reasonToKeep(new Facts(Facts.Kind.TRASH, null, null, null, null, NOW), Urge.AGE))
        .isNull();
  }

  @Test
  void anMtimeInTheFutureCountsAsTheCtime() {
    FileStatus file =
        new FileStatus(1, 1, 0, 1, 0, 0, NOW.plus(ofDays(1)), NOW.minus(ofDays(9)), null);

    assertThat(Policy.lastChange(file, NOW)).isEqualTo(file.changed());
  }

  @Test
  void withoutABirthTimeTheCtimeBoundsTheAge() {
    FileStatus top =
        new FileStatus(1, 1, 0, 1, 0, 0, NOW.minus(ofDays(900)), NOW.minus(ofDays(1)), null);

    assertThat(policy(null).lastChangeOfTop(top, NOW)).isEqualTo(top.changed());
  }

  @Test
  void watermarksTripAboveHighAndRestAtLow() {
    Watermarks marks = new Watermarks(0.85, 0.75);

    assertThat(marks.isTripped(new DiskUsage(85, 100, 0, 0))).isFalse();
    assertThat(marks.isTripped(new DiskUsage(0, 0, 86, 100))).isTrue();
    assertThat(marks.needsRoom(new DiskUsage(75, 100, 76, 100))).isTrue();
    assertThat(marks.needsRoom(new DiskUsage(75, 100, 0, 0))).isFalse();
  }
}
