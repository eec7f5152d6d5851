package sandboxgc.internal.model;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;

class TreeSizeTest {
  @Test
  void aSharedFileThatIsNotFollowedDoesNotCountTowardsABudget() {
    Map<Long, TreeSize.Links> shared =
        Map.of(1L, new TreeSize.Links(1, 2, 100), 2L, new TreeSize.Links(1, 2, 20));
    TreeSize size = new TreeSize(4, 123, 3, 2, 0, shared);

    assertThat(size.following(2, false).bytes()).isEqualTo(123);
    assertThat(size.following(1, false).bytes()).isEqualTo(103);
  }

  @Test
  void aFileThatTwoPartsShareLeavesWithTheSecond() {
    TreeSize part = new TreeSize(2, 110, 10, 1, 10, Map.of(7L, new TreeSize.Links(1, 2, 100)));
    TreeSize whole = new TreeSize(5, 130, 130, 4, 30, Map.of());

    assertThat(whole.less(part)).isEqualTo(new TreeSize(3, 120, 20, 2, 20, part.shared()));
    assertThat(whole.less(part).less(part)).isEqualTo(new TreeSize(1, 10, 10, 1, 10, Map.of()));
  }
}
