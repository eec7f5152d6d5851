package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;

/** The installed launcher starts wherever it is called from. */
class LauncherTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @Test
  void itStartsThroughALinkWithAnEmptyEnvironment() throws Exception {
    rig.sandbox("work/a");
    Files.createSymbolicLink(rig.path("gc"), Installation.launcher());
    rig.sh("env -i ./gc rm work/a");
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void inADeletedDirectoryOnlyRelativePathsAreRefused() throws Exception {
    Path sandbox = rig.sandbox("work/a");
    Rm homeless = rm.under("sh", "-ec", "mkdir gone; cd gone; rmdir ../gone; exec \"$@\"", "sh");
    assertThat(homeless.with("--dry-run").run(sandbox.toString().substring(1)).exits(2).err())
        .contains("deleted");
    homeless.removes(sandbox.toString());
  }

  @Test
  void aClosedInputIsAnEmptyList() throws Exception {
    Rm deaf = rm.under("sh", "-c", "exec \"$@\" <&-", "sh");
    assertThat(deaf.with("--dry-run", "-0", "--from", "-").run().exits(0).rows("sandboxes"))
        .isEmpty();
  }
}
