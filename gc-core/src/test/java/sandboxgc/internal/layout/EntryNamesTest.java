package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** A listing skips most names without a regular expression. It must skip no agent's entry. */
class EntryNamesTest {
  private static final String UUID = "0a1b2c3d-0000-4000-8000-0123456789ab";

  private static final Map<String, List<String>> EXAMPLES =
      Map.of(
          "mesos", List.of("S0", UUID + "-S12"),
          "nomad", List.of(UUID),
          "kubelet", List.of(UUID));

  @Test
  void everyAgentsEntriesAreNoticedInAListing() {
    for (Agent agent : Layout.AGENTS.stream().filter(each -> !each.isEngine()).toList()) {
      assertThat(EXAMPLES.get(agent.name()))
          .as("an example of each form of name that %s gives to an entry", agent.name())
          .isNotEmpty()
          .allMatch(agent.entryName().asMatchPredicate())
          .allMatch(
              name -> AgentDirectories.mayBeAnEntry(name.getBytes(US_ASCII), 0, name.length()));
    }
  }
}
