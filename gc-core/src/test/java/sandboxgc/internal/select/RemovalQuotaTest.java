package sandboxgc.internal.select;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Companions;
import sandboxgc.internal.policy.Policy;

class RemovalQuotaTest {
  private static final BytePath A = BytePath.of("/work/a");
  private static final BytePath B = BytePath.of("/work/b");

  private static RemovalQuota quota(Root.Builder root, Map<BytePath, Result> plan) {
    return new RemovalQuota(
        Policy.of(root.build()), plan, new CompanionGroups(new Companions(List.of()), Map.of()));
  }

  private static Root.Builder root() {
    return Root.at(BytePath.of("/work"));
  }

  @Test
  void ofTwoTreesThatBothPassedTheFirstCheckOnlyOneGetsTheLastRemoval() {
    RemovalQuota quota = quota(root().maxRemovals(1L), null);

    assertThat(quota.refusal(B)).isNull();
    assertThat(quota.reserve(A)).isNull();
    assertThat(quota.reserve(B).reason()).isEqualTo(Reason.LIMIT);
  }

  @Test
  void aTreeThatIsGivenBackCountsAgainstTheBudgetAgain() {
    RemovalQuota quota = quota(root().maxCount(1L), null);
    quota.addToBudget(A, 0);
    quota.addToBudget(B, 0);

    quota.reserve(A);
    assertThat(quota.isOverBudget()).isFalse();
    quota.giveBack(A);
    assertThat(quota.isOverBudget()).isTrue();
  }

  @Test
  void aTreeThatThePlanDidNotDoomStaysForThePlansReasonIfItWasHeld() {
    RemovalQuota quota =
        quota(
            root(),
            Map.of(
                A, Verdict.kept(Reason.IN_USE, "").on(A), B, Verdict.kept(Reason.YOUNG, "").on(B)));

    assertThat(quota.reserve(A).reason()).isEqualTo(Reason.IN_USE);
    assertThat(quota.reserve(B).reason()).isEqualTo(Reason.LIMIT);
  }
}
