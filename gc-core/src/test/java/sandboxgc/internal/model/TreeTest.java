package sandboxgc.internal.model;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class TreeTest {
  /** A tree has one bit for each question. A 65th would clear the first, unasked. */
  @Test
  void anAnswerClearsNoOtherQuestion() {
    Tree tree = new Tree(BytePath.of("/work/a"), Tree.State.PRESENT, Tree.Role.MEMBER);
    for (Question asked : Question.values()) {
      assertThat(Question.values())
          .filteredOn(tree.with(asked, null)::isCleared)
          .containsExactly(asked);
    }
  }
}
