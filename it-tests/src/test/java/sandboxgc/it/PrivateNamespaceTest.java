package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** From the mount namespace that a hardened unit gets, unmounts do not reach the host. */
class PrivateNamespaceTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void doctorAcceptsTheNamespaceOfProcessOne() throws Exception {
    assertThat(mountsCheck(rig.gc("doctor", "--json"))).containsEntry("status", "ok");
  }

  /** systemd gives a hardened unit slave propagation. */
  @ParameterizedTest
  @ValueSource(strings = {"slave", "private"})
  void doctorFailsInANamespaceOfItsOwnAndNamesTheSettings(String propagation) throws Exception {
    List<String> command =
        new ArrayList<>(List.of("unshare", "--mount", "--propagation", propagation));
    command.addAll(rig.command("doctor", "--json"));
    Map<String, Object> check = mountsCheck(rig.finish(rig.start(command)).exits(1));
    assertThat(check).containsEntry("status", "fail");
    assertThat((String) check.get("fix")).contains("PrivateTmp", "ProtectSystem");
  }

  @ParameterizedTest
  @ValueSource(strings = {"slave", "private"})
  void aTreeInWhichTheHostHasAMountIsKeptWholeFromANamespaceOfItsOwn(String propagation)
      throws Exception {
    Kernel.change(rig.tmpfs("work", ""), Kernel.SHARED);
    rig.sandbox("work/mounted");
    rig.sandbox("work/plain");
    rig.bind(rig.volume("v"), "work/mounted/data");
    Rm rm = new Rm(rig).under("unshare", "--mount", "--propagation", propagation);
    assertThat((String) rm.with("--force").keeps("work/mounted", "exported").get("detail"))
        .contains("PrivateTmp");
    rm.removes("work/plain");
  }

  /** So runs a container with bidirectional propagation. */
  @Test
  void aTreeGoesFromANamespaceWhoseUnmountsReachTheHost() throws Exception {
    Kernel.change(rig.tmpfs("work", ""), Kernel.SHARED);
    rig.sandbox("work/a");
    rig.bind(rig.volume("v"), "work/a/data");
    new Rm(rig).under("unshare", "--mount", "--propagation", "unchanged").removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"sandbox-gc.service", "sandbox-gc-sweep.service"})
  void noShippedUnitAsksForAMountNamespaceOfItsOwn(String unit) throws Exception {
    assertThat(Files.readAllLines(Installation.CHECKOUT.resolve("config/systemd").resolve(unit)))
        .contains("[Service]")
        .noneMatch(
            line ->
                line.matches("(Private|Protect|Mount|Root|Proc|Dynamic|Temporary|\\w+Paths=).*"));
  }

  private static Map<String, Object> mountsCheck(Run doctor) throws Exception {
    return doctor.rows("checks").stream()
        .filter(check -> check.get("name").equals("mounts"))
        .findAny()
        .orElseThrow();
  }
}
