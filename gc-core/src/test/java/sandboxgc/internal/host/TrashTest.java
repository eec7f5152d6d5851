package sandboxgc.internal.host;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;

class TrashTest {
  @Test
  void trashNamesHaveTheFormatOfEarlierReleases() {
    assertThat(Trash.nameFor(BytePath.of("a")).text())
        .matches("\\.gc-trash-af63dc4c8601ec8c-[0-9a-f]{16}");
    assertThat(Trash.isTrash(BytePath.of(".gc-trash-af63dc4c8601ec8c-0123456789abcdef"))).isTrue();
  }

  @Test
  void eachTrashNameIsNewAndTraceableToItsSandbox() {
    BytePath name = BytePath.of("n".repeat(255));
    assertThat(Trash.nameFor(name)).isNotEqualTo(Trash.nameFor(name));
    assertThat(Trash.stemOf(Trash.nameFor(name))).isEqualTo(Trash.stemFor(name));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        ".gc-trash-",
        ".gc-trash-af63dc4c8601ec8c-0123456789abcdeg",
        ".gc-trash-af63dc4c8601ec8c00123456789abcdef",
        "_gc-trash-af63dc4c8601ec8c-0123456789abcdef",
        ".gc-trash-af63dc4c8601ec8c-0123456789abcdef0"
      })
  void aLookalikeIsNotTrash(String name) {
    assertThat(Trash.isTrash(BytePath.of(name))).isFalse();
  }
}
