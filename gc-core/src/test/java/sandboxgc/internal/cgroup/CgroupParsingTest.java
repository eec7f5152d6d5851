package sandboxgc.internal.cgroup;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;

class CgroupParsingTest {
  @Test
  void aMembershipsPathKeepsItsColonsAndBytes() {
    assertThat(Membership.parse("2:cpu,cpuacct:/a:b\r\n0::/\u00ff\n"))
        .containsExactly(
            new Membership(Set.of("cpuacct", "cpu"), BytePath.of("/a:b\r")),
            new Membership(Set.of(), BytePath.of(new byte[] {'/', -1})));
  }

  @ParameterizedTest
  @ValueSource(strings = {"0:/a", "x::/a", "0::a", "0::/a\n\n0::/b"})
  void aMalformedMembershipIsAnError(String text) {
    assertThatIllegalArgumentException().isThrownBy(() -> Membership.parse(text));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "max", "-1", "1 2", "9223372036854775808"})
  void aValueThatIsNotACountIsUnknown(String text) {
    assertThat(CgroupFigures.number(text)).isNull();
  }

  @Test
  void aKeyMatchesOnlyAWholeWordAtTheStartOfALine() {
    String text = "oom_kill_disable 1\ntotal_oom_kill 2\noom_kill 3\n";
    assertThat(CgroupFigures.keyed(text, "oom_kill")).isEqualTo(3);
    assertThat(CgroupFigures.keyed(text, "oom")).isNull();
  }

  @Test
  void aSumWithABadOrOverflowingPartIsUnknown() {
    assertThat(CgroupFigures.sum("8:0 Read 1\n8:1 Read x\n", " Read ")).isNull();
    assertThat(CgroupFigures.sum("8:0 Read 1\n8:1 Read " + Long.MAX_VALUE, " Read ")).isNull();
  }
}
