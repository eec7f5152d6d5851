package sandboxgc.cli.internal.startup;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class ArgumentsTest {
  @Test
  void anyBytesSurviveTheParser() {
    Random random = new Random(1);
    for (int i = 0; i < 5000; i++) {
      byte[] bytes = new byte[random.nextInt(6)];
      random.nextBytes(bytes);
      assertThat(Arguments.path(Arguments.carry(BytePath.of(bytes))).bytes()).isEqualTo(bytes);
    }
  }

  @Test
  void aPairOfSurrogatesIsNotTakenForAnEscapedByte() {
    String text = Character.toString(0x1f4a9);
    assertThat(Arguments.path(Arguments.carry(BytePath.of(text)))).isEqualTo(BytePath.of(text));
  }
}
