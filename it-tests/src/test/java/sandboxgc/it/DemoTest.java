package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

class DemoTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void theDemoCollectsAndLeavesOurMountsAlone() throws Exception {
    List<BytePath> before = Kernel.mountPoints();

    Run demo = rig.gc("demo").exits(0);

    assertThat(demo.out())
        .contains("3 removed, 1 kept; 3 unmounts", "ok  every volume still has its data");
    assertThat(Kernel.mountPoints()).isEqualTo(before);
  }
}
