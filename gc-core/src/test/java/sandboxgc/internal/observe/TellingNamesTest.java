package sandboxgc.internal.observe;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.internal.layout.AgentDirectories;

class TellingNamesTest {
  private static boolean accepts(BytePath name, boolean isDirectory) {
    byte[] listing = BytePath.of("x").resolve(name).resolve("y").bytes();
    return TellingNames.ALL.accepts(listing, 2, 2 + name.length(), isDirectory);
  }

  @Test
  void theQuickTestMissesNoMarkerAndNoMarkOfAnAgent() {
    List<BytePath> names = new ArrayList<>(AgentDirectories.TELLING_NAMES);
    Stream.of(".gc-keep", "gckeep", "GC_KEEP", ".Gc pause", ".gc-paused.txt\r")
        .forEach(name -> names.add(BytePath.of(name)));
    assertThat(names).allMatch(name -> accepts(name, false));
  }

  @Test
  void theNameOfAnAgentsSandboxTellsOnlyOfADirectory() {
    assertThat(Stream.of("S0", "a1-S12", "0b1c2d3e-0000-4000-8000-123456789abc").map(BytePath::of))
        .allMatch(name -> accepts(name, true) && !accepts(name, false));
  }

  @Test
  void otherNamesDoNotTell() {
    assertThat(Stream.of("src", "post", "gcc", "a-b", "Sx", "é", "p".repeat(68)).map(BytePath::of))
        .noneMatch(name -> accepts(name, true));
  }
}
