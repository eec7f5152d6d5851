package sandboxgc.internal.decide;

import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Scene.old;
import static sandboxgc.internal.decide.Scene.young;
import static sandboxgc.internal.decide.Setting.BY_OWNER;
import static sandboxgc.internal.decide.Setting.BY_PARENT;
import static sandboxgc.internal.decide.Setting.GARBAGE_ELSEWHERE;
import static sandboxgc.internal.decide.Setting.GRACE;
import static sandboxgc.internal.decide.Setting.KEEP_NEWEST_1;
import static sandboxgc.internal.decide.Setting.MAX_COUNT_1;
import static sandboxgc.internal.decide.Setting.MAX_COUNT_2;
import static sandboxgc.internal.decide.Setting.MAX_REMOVALS_1;
import static sandboxgc.internal.decide.Setting.MAX_REMOVALS_2;
import static sandboxgc.internal.decide.Setting.MAX_SIZE_OF_1;
import static sandboxgc.internal.decide.Setting.MAX_SIZE_OF_2;
import static sandboxgc.internal.decide.Setting.NO_AGE_LIMIT;
import static sandboxgc.internal.decide.Setting.NO_BUDGET_IN_OTHER_ROOT;
import static sandboxgc.internal.decide.Setting.NO_GRACE_IN_OTHER_ROOT;
import static sandboxgc.internal.decide.Setting.NO_MARKS_IN_OTHER_ROOT;
import static sandboxgc.internal.decide.Setting.SHORT_OF_1;
import static sandboxgc.internal.decide.Setting.SHORT_OF_1_AND_THOUSANDS_OF_INODES;
import static sandboxgc.internal.decide.Setting.SHORT_OF_2;
import static sandboxgc.internal.decide.Setting.SHORT_OF_INODES;
import static sandboxgc.internal.decide.Setting.SHORT_OF_INODES_AND_THOUSANDS;
import static sandboxgc.internal.decide.Setting.SHORT_OF_THOUSANDS;
import static sandboxgc.internal.decide.Trait.APPROVED_TO_BE_SET_ASIDE;
import static sandboxgc.internal.decide.Trait.COMES_ALIVE;
import static sandboxgc.internal.decide.Trait.CONTAINS_DUE;
import static sandboxgc.internal.decide.Trait.CONTAINS_DUE_SOON;
import static sandboxgc.internal.decide.Trait.CONTAINS_SET_ASIDE;
import static sandboxgc.internal.decide.Trait.DUE;
import static sandboxgc.internal.decide.Trait.DUE_SOON;
import static sandboxgc.internal.decide.Trait.DUE_SOON_IN_A_BUSY_SANDBOX;
import static sandboxgc.internal.decide.Trait.EMPTY;
import static sandboxgc.internal.decide.Trait.EXCLUDED;
import static sandboxgc.internal.decide.Trait.HARD_LINKED;
import static sandboxgc.internal.decide.Trait.IN_A_DUE_SANDBOX;
import static sandboxgc.internal.decide.Trait.IN_A_SANDBOX;
import static sandboxgc.internal.decide.Trait.IN_A_SANDBOX_DUE_SOON;
import static sandboxgc.internal.decide.Trait.IN_OTHER_GROUP;
import static sandboxgc.internal.decide.Trait.IN_OTHER_ROOT;
import static sandboxgc.internal.decide.Trait.IN_USE;
import static sandboxgc.internal.decide.Trait.LARGE;
import static sandboxgc.internal.decide.Trait.MOUNTS_NEXT;
import static sandboxgc.internal.decide.Trait.MOUNTS_PREVIOUS;
import static sandboxgc.internal.decide.Trait.NOT_APPROVED;
import static sandboxgc.internal.decide.Trait.PAST_ITS_GRACE;
import static sandboxgc.internal.decide.Trait.PAUSED;
import static sandboxgc.internal.decide.Trait.PINNED;
import static sandboxgc.internal.decide.Trait.RESTORED;
import static sandboxgc.internal.decide.Trait.SET_ASIDE;
import static sandboxgc.internal.decide.Trait.TRASH;
import static sandboxgc.internal.decide.Trait.UNDER_WAY;
import static sandboxgc.internal.decide.Trait.UNREADABLE;
import static sandboxgc.internal.decide.Trait.WITH_BUSY_COMPANION;
import static sandboxgc.internal.decide.Trait.WITH_COMPANION;
import static sandboxgc.internal.decide.Trait.WITH_DUE_COMPANION;
import static sandboxgc.internal.decide.Trait.WITH_YOUNG_COMPANION;
import static sandboxgc.internal.decide.Trait.WRITTEN_INSIDE;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.internal.model.Question;

/** The fates are those of each sandbox, oldest first, and then of companions and inner trees. */
class PlannerTest {
  private static final Scene THREE_YOUNG = Scene.of(young(), young(), young());

  @Test
  void whatHasExpiredGoesUnlessItIsHeld() {
    sweep(Scene.of(old(), old(PINNED), old(IN_USE), young()), "age, pinned, in-use, young");
    sweep(Scene.of(old(WRITTEN_INSIDE), old(DUE_SOON), young(DUE)), "young, scheduled, deadline");
    sweep(
        Scene.of(old(TRASH), old(SET_ASIDE), old(PAST_ITS_GRACE)), "leftover, scheduled, leftover");
  }

  @Test
  void whatWasDeletedForRoomIsNotSetAsideWithTheTreeAroundIt() {
    sweep(
        Scene.of(old(MOUNTS_NEXT, CONTAINS_DUE_SOON), old(CONTAINS_DUE))
            .with(GRACE, MAX_SIZE_OF_1, SHORT_OF_2),
        "pressure, aside, pressure, deadline");
  }

  @Test
  void aNeedForSpaceTakesAPartThatIsOrWouldBeSetAsideFirst() {
    Scene withPart = Scene.of(young(), young(CONTAINS_SET_ASIDE));
    sweep(withPart.with(MAX_SIZE_OF_2), "young, scheduled, budget");
    sweep(withPart.with(SHORT_OF_1), "young, scheduled, pressure");
    sweep(Scene.of(young(CONTAINS_SET_ASIDE)).with(MAX_SIZE_OF_2), "scheduled, scheduled");
    sweep(
        Scene.of(young(), young(CONTAINS_DUE)).with(GRACE, MAX_SIZE_OF_2),
        "young, young, deadline");
  }

  @Test
  void blocksAndInodesAreHopelessApart() {
    sweep(THREE_YOUNG.with(SHORT_OF_1_AND_THOUSANDS_OF_INODES), "pressure, young, young");
    sweep(THREE_YOUNG.with(SHORT_OF_INODES_AND_THOUSANDS), "pressure, pressure, young");
    sweep(
        Scene.of(young(EMPTY), young()).with(SHORT_OF_1_AND_THOUSANDS_OF_INODES),
        "young, pressure");
  }

  @Test
  void aBudgetCountsAHardLinkedFileOnceAndUntilItsLastLinkIsDeleted() {
    sweep(
        Scene.of(young(HARD_LINKED), young(HARD_LINKED), young(HARD_LINKED)).with(MAX_SIZE_OF_2),
        "young, young, young");
    sweep(
        Scene.of(young(HARD_LINKED), young(HARD_LINKED), young(HARD_LINKED), young())
            .with(MAX_SIZE_OF_2),
        "budget, budget, young, young");
  }

  @Test
  void aBudgetTakesTheOldestThatCanGoAndCountsAllButTheExcluded() {
    sweep(THREE_YOUNG.with(MAX_COUNT_2), "budget, young, young");
    sweep(THREE_YOUNG.with(MAX_SIZE_OF_1), "budget, budget, young");
    sweep(Scene.of(young(WRITTEN_INSIDE), young()).with(MAX_COUNT_1), "young, budget");
    sweep(Scene.of(young(IN_USE), young()).with(MAX_COUNT_1), "in-use, budget");
    sweep(Scene.of(young(EXCLUDED), young()).with(MAX_COUNT_1), "excluded, young");
    sweep(Scene.of(old(), young()).with(MAX_SIZE_OF_1), "age, young");
    sweep(Scene.of(old(TRASH, PINNED), young()).with(MAX_SIZE_OF_1), "pinned, young");
    sweep(Scene.of(young(), young(CONTAINS_DUE)).with(MAX_SIZE_OF_2), "young, young, deadline");
    sweep(
        Scene.of(old(CONTAINS_DUE), young(), young()).with(MAX_SIZE_OF_1),
        "age, budget, young, age");
    sweep(
        Scene.of(young(), young(), young(UNREADABLE, CONTAINS_DUE)).with(MAX_SIZE_OF_1),
        "budget, young, io, deadline");
    sweep(
        Scene.of(young(CONTAINS_DUE), young(), young()).with(MAX_SIZE_OF_1),
        "budget, budget, young, budget");
  }

  @Test
  void budgetsAndTheNewestHoldForEachGroup() {
    Scene groups = Scene.of(old(), old(), old(IN_OTHER_GROUP));

    sweep(groups.with(KEEP_NEWEST_1), "age, age, newest");
    sweep(groups.with(KEEP_NEWEST_1, BY_PARENT), "age, newest, newest");
    sweep(groups.with(NO_AGE_LIMIT, MAX_COUNT_1, BY_OWNER), "budget, young, young");
    sweep(Scene.of(old(WRITTEN_INSIDE), old()).with(KEEP_NEWEST_1), "young, age");
    sweep(Scene.of(old(), old(DUE), old(TRASH)).with(KEEP_NEWEST_1), "newest, deadline, leftover");
    sweep(Scene.of(old(), old(PINNED)).with(KEEP_NEWEST_1), "age, pinned");
    sweep(Scene.of(old(), old(DUE, PINNED)).with(KEEP_NEWEST_1), "newest, pinned");
    sweep(THREE_YOUNG.with(KEEP_NEWEST_1, SHORT_OF_2), "pressure, pressure, newest");
    sweep(Scene.of(old(SET_ASIDE), young()).with(MAX_SIZE_OF_1, BY_PARENT), "budget, young");
  }

  @Test
  void pressureTakesTheLeastOverAllRootsOfADisk() {
    sweep(THREE_YOUNG.with(SHORT_OF_2), "pressure, pressure, young");
    sweep(Scene.of(young(), young(IN_OTHER_ROOT, DUE)).with(SHORT_OF_1), "young, deadline");
    sweep(Scene.of(young(), young(UNDER_WAY)).with(SHORT_OF_1), "young, locked");
    sweep(Scene.of(old(), young()).with(SHORT_OF_THOUSANDS), "age, young");
    sweep(Scene.of(young()).with(SHORT_OF_2), "pressure");
    sweep(THREE_YOUNG.with(SHORT_OF_THOUSANDS, MAX_REMOVALS_1), "young, young, young");
    sweep(
        Scene.of(old(MOUNTS_NEXT), young(MOUNTS_NEXT)).with(SHORT_OF_THOUSANDS), "exported, young");
  }

  @Test
  void pressurePassesOverWhatWouldFreeNothing() {
    sweep(Scene.of(young(EMPTY), young()).with(SHORT_OF_1), "young, pressure");
    sweep(Scene.of(young(EMPTY), young()).with(SHORT_OF_INODES), "pressure, pressure");
    sweep(Scene.of(young(HARD_LINKED), young()).with(SHORT_OF_1), "young, pressure");
    sweep(
        Scene.of(young(HARD_LINKED), young(HARD_LINKED), young()).with(SHORT_OF_1),
        "pressure, pressure, young");
    sweep(Scene.of(old(HARD_LINKED), young(HARD_LINKED)).with(SHORT_OF_1), "age, pressure");
    sweep(
        Scene.of(young(HARD_LINKED), young(HARD_LINKED, IN_USE)).with(SHORT_OF_1), "young, in-use");
    sweep(Scene.of(young(EMPTY, MOUNTS_NEXT), young()).with(SHORT_OF_1), "pressure, pressure");
    sweep(
        Scene.of(young(EMPTY, MOUNTS_NEXT), young(), young(PINNED, MOUNTS_PREVIOUS))
            .with(SHORT_OF_1),
        "young, exported, pinned");
    sweep(
        Scene.of(young(HARD_LINKED), young(HARD_LINKED), young(IN_USE, MOUNTS_PREVIOUS))
            .with(SHORT_OF_1),
        "young, exported, in-use");
  }

  @Test
  void aHardLinkGoesForPressureOnlyIfTheOthersDoToo() {
    Scene scene = Scene.of(young(HARD_LINKED), young(), young(HARD_LINKED));

    sweep(scene.with(SHORT_OF_1), "young, pressure, young");
    sweep(scene.with(SHORT_OF_1, MAX_REMOVALS_1), "young, pressure, young");
    sweep(scene.with(SHORT_OF_2), "pressure, pressure, pressure");
  }

  @Test
  void whatLosesItsImporterStillWaitsForItsTurn() {
    sweep(Scene.of(old(MOUNTS_PREVIOUS), old(), old()).with(MAX_REMOVALS_2), "age, age, limit");
  }

  @Test
  void noGraceIsCutForAFileWhoseOtherLinkIsOnlySetAside() {
    sweep(
        Scene.of(old(HARD_LINKED), old(HARD_LINKED, IN_OTHER_ROOT))
            .with(GRACE, SHORT_OF_1, NO_MARKS_IN_OTHER_ROOT),
        "aside, aside");
  }

  @Test
  void aTreeThatLosesItsImporterGoesBeforeTheSandboxesInIt() {
    sweep(
        Scene.of(old(IN_OTHER_ROOT, IN_A_DUE_SANDBOX), young(DUE, MOUNTS_PREVIOUS))
            .with(GRACE, MAX_SIZE_OF_2, NO_GRACE_IN_OTHER_ROOT),
        "aside, deadline, aside");
  }

  @Test
  void aSandboxLeavesItsBudgetWithATreeThatHasLostItsImporter() {
    sweep(
        Scene.of(young(MOUNTS_NEXT), young(IN_A_DUE_SANDBOX), young()).with(MAX_COUNT_1),
        "budget, deadline, young, deadline");
  }

  @Test
  void aBudgetTakesWhatALaterDemandHasFreedOfItsMount() {
    sweep(
        Scene.of(young(IN_OTHER_ROOT, MOUNTS_NEXT), young(), young(PINNED))
            .with(MAX_COUNT_1, SHORT_OF_1, NO_BUDGET_IN_OTHER_ROOT),
        "pressure, budget, pinned");
    sweep(
        Scene.of(young(IN_OTHER_ROOT, LARGE, MOUNTS_NEXT), young(), young(PINNED))
            .with(MAX_COUNT_1, MAX_SIZE_OF_2),
        "budget, budget, pinned");
  }

  @Test
  void aDueTreeThatIsHeldDoesNotMeetTheBudgetOfTheTableInIt() {
    sweep(
        Scene.of(young(IN_USE, IN_A_DUE_SANDBOX), young(), young())
            .with(MAX_SIZE_OF_2, NO_BUDGET_IN_OTHER_ROOT),
        "young, budget, young, in-use");
  }

  @Test
  void whatGoesAsAPartOfAnotherDoesNotCountForTheLimit() {
    sweep(
        Scene.of(young(CONTAINS_DUE_SOON), young(CONTAINS_DUE, EMPTY))
            .with(MAX_REMOVALS_2, MAX_COUNT_1, SHORT_OF_2),
        "pressure, budget, pressure, budget");
  }

  @Test
  void whatIsSetAsideGoesFirstAndThenWhatWouldBe() {
    Scene scene = Scene.of(old(), young(), young(SET_ASIDE)).with(GRACE);

    sweep(scene, "aside, young, scheduled");
    sweep(scene.with(MAX_COUNT_1), "aside, young, scheduled");
    sweep(scene.with(SHORT_OF_1), "aside, young, pressure");
    sweep(scene.with(SHORT_OF_2), "age, young, pressure");
    sweep(Scene.of(old(), old(LARGE, MOUNTS_PREVIOUS)).with(GRACE, SHORT_OF_2), "aside, age");
    sweep(Scene.of(old(), old(), old(MOUNTS_NEXT)).with(GRACE, SHORT_OF_1), "aside, aside, age");
    sweep(scene.with(MAX_SIZE_OF_1), "age, young, budget");
    sweep(
        Scene.of(old(APPROVED_TO_BE_SET_ASIDE), young()).with(GRACE, SHORT_OF_1),
        "aside, pressure");
    sweep(Scene.of(old(), old(LARGE, MOUNTS_PREVIOUS)).with(GRACE, MAX_SIZE_OF_1), "aside, age");
    sweep(Scene.of(old(), young()).with(GRACE, SHORT_OF_THOUSANDS), "age, young");
    sweep(
        Scene.of(young(APPROVED_TO_BE_SET_ASIDE), young()).with(GRACE, SHORT_OF_1),
        "young, pressure");
  }

  @Test
  void aSandboxInsideAnotherTablesCountsLikeAnyOtherAndOnlyADeadlineTakesItAlong() {
    sweep(
        Scene.of(young(IN_A_SANDBOX), young(IN_A_SANDBOX), young()).with(MAX_SIZE_OF_2),
        "budget, young, young, excluded, excluded");
    sweep(Scene.of(young(IN_A_SANDBOX_DUE_SOON)).with(SHORT_OF_2), "pressure, excluded");
    sweep(Scene.of(young(IN_A_DUE_SANDBOX)), "deadline, deadline");
    sweep(
        Scene.of(young(), young(), young(IN_A_DUE_SANDBOX)).with(GRACE, MAX_SIZE_OF_2),
        "young, young, aside, aside");
  }

  @Test
  void garbageInARootThatIsNotSweptCountsAsFreed() {
    sweep(Scene.of(young(), young()).with(SHORT_OF_2, GARBAGE_ELSEWHERE), "pressure, young");
  }

  @Test
  void maxRemovalsCountsSandboxesAndIsBlamedOnlyForWhatWouldHaveGone() {
    sweep(
        Scene.of(old(WITH_COMPANION), old(), old(TRASH)).with(MAX_REMOVALS_1),
        "age, limit, leftover, age");
    sweep(Scene.of(old(MOUNTS_NEXT), old(MOUNTS_NEXT)).with(MAX_REMOVALS_1), "limit, limit");
    sweep(Scene.of(old(WITH_DUE_COMPANION)).with(MAX_REMOVALS_1), "age, deadline");
    sweep(Scene.of(old(DUE, WRITTEN_INSIDE), old()).with(MAX_REMOVALS_1), "limit, age");
    sweep(Scene.of(old(), old(IN_OTHER_ROOT)).with(MAX_REMOVALS_1), "age, age");
    sweep(THREE_YOUNG.with(MAX_COUNT_1, MAX_REMOVALS_1), "budget, limit, limit");
    sweep(
        Scene.of(young(), young(EMPTY), young(IN_USE)).with(SHORT_OF_2, MAX_REMOVALS_1),
        "pressure, young, in-use");
    sweep(
        Scene.of(old(CONTAINS_DUE, EMPTY), young()).with(SHORT_OF_2, MAX_REMOVALS_2),
        "age, pressure, age");
    sweep(
        Scene.of(old(MOUNTS_NEXT), old(MOUNTS_NEXT, IN_OTHER_ROOT)).with(MAX_REMOVALS_1),
        "age, age");
  }

  @Test
  void aSandboxGoesAfterThoseThatHaveMountedItsFiles() {
    sweep(Scene.of(old(), old(MOUNTS_PREVIOUS)), "age, age");
    sweep(Scene.of(old(), young(MOUNTS_PREVIOUS)), "exported, young");
    sweep(Scene.of(old(), young(MOUNTS_PREVIOUS)).with(MAX_COUNT_1), "age, budget");
    sweep(Scene.of(old(MOUNTS_NEXT), old(MOUNTS_NEXT), old(MOUNTS_NEXT)), "age, age, age");
    sweep(Scene.of(old(MOUNTS_NEXT), old(MOUNTS_NEXT, IN_USE)), "exported, in-use");
    sweep(Scene.of(old(MOUNTS_NEXT), young(MOUNTS_NEXT)).with(MAX_COUNT_1), "age, budget");
    sweep(
        Scene.of(old(WITH_COMPANION), old(MOUNTS_PREVIOUS, IN_USE)), "exported, in-use, exported");
    sweep(
        Scene.of(young(), young(MOUNTS_PREVIOUS), young()).with(MAX_COUNT_1),
        "budget, budget, young");
    sweep(
        Scene.of(young(MOUNTS_PREVIOUS), young(), young(MOUNTS_NEXT)).with(MAX_COUNT_2),
        "young, budget, young");
  }

  @Test
  void whatABudgetWouldTakeButForAMountIsExported() {
    sweep(Scene.of(young(), young(MOUNTS_PREVIOUS, PINNED)).with(MAX_COUNT_1), "exported, pinned");
    sweep(
        Scene.of(young(MOUNTS_NEXT), young(MOUNTS_NEXT), young(MOUNTS_NEXT, IN_USE))
            .with(MAX_COUNT_1),
        "exported, exported, in-use");
    sweep(
        Scene.of(young(), young(MOUNTS_PREVIOUS, PINNED), young()).with(MAX_COUNT_2),
        "young, pinned, budget");
    sweep(
        Scene.of(young(EMPTY, MOUNTS_NEXT), young(EMPTY, MOUNTS_NEXT)).with(SHORT_OF_1),
        "young, young");
  }

  @Test
  void companionsShareAFateUnlessADeadlineNamesOne() {
    sweep(Scene.of(old(WITH_YOUNG_COMPANION)), "young, young");
    sweep(Scene.of(old(WITH_BUSY_COMPANION)), "in-use, in-use");
    sweep(Scene.of(young(WITH_DUE_COMPANION)), "young, deadline");
    sweep(
        Scene.of(young(WITH_DUE_COMPANION), young()).with(MAX_COUNT_1), "budget, young, deadline");
    sweep(Scene.of(young(DUE_SOON, WITH_DUE_COMPANION)).with(SHORT_OF_1), "scheduled, deadline");
  }

  @Test
  void nestedDeadlinesShareTheirFate() {
    sweep(Scene.of(old(CONTAINS_DUE)), "age, age");
    sweep(Scene.of(old(CONTAINS_DUE, IN_USE)), "in-use, deadline");
    sweep(Scene.of(old(CONTAINS_DUE_SOON)), "scheduled");
    sweep(Scene.of(young(DUE, CONTAINS_DUE, IN_USE)), "in-use, in-use");
    sweep(
        Scene.of(young(CONTAINS_DUE, MOUNTS_NEXT), young()).with(MAX_COUNT_1),
        "budget, young, budget");
    sweep(
        Scene.of(young(DUE, CONTAINS_DUE, WRITTEN_INSIDE)).with(MAX_REMOVALS_1),
        "deadline, deadline");
  }

  @Test
  void afterASurpriseTheRestIsPlannedAgain() {
    sweep(
        Scene.of(young(COMES_ALIVE), young(), young()).with(MAX_COUNT_2), "in-use, budget, young");
    sweep(Scene.of(old(COMES_ALIVE), old(), old()).with(MAX_REMOVALS_2), "in-use, age, age");
    sweep(
        Scene.of(old(), old(COMES_ALIVE), old(), old()).with(MAX_REMOVALS_2),
        "age, in-use, age, limit");
    sweep(
        Scene.of(old(), young(COMES_ALIVE), young(), young()).with(MAX_SIZE_OF_2),
        "age, in-use, budget, young");
  }

  @Test
  void theRunCutsGracesInTheOrderOfThePlan() {
    sweep(
        Scene.of(young(IN_A_SANDBOX), young(IN_A_DUE_SANDBOX), young(), young())
            .with(GRACE, SHORT_OF_INODES, MAX_COUNT_2),
        "budget, deadline, young, young, excluded, deadline");
  }

  @Test
  void aLimitOnItsParentDoesNotExposeASandboxToAHopelessShortage() {
    sweep(
        Scene.of(young(IN_A_DUE_SANDBOX), young(IN_A_DUE_SANDBOX))
            .with(SHORT_OF_1_AND_THOUSANDS_OF_INODES, MAX_REMOVALS_1),
        "deadline, young, deadline, limit");
  }

  @Test
  void aRestoredSandboxIsSparedBesideTheNewest() {
    sweep(Scene.of(old(RESTORED), old(), old()).with(KEEP_NEWEST_1), "young, age, newest");
  }

  @Test
  void aDeadlineThatHasNotComeTakesNothingOutOfABusySandbox() {
    sweep(Scene.of(old(DUE_SOON_IN_A_BUSY_SANDBOX)).with(SHORT_OF_1), "in-use, excluded");
  }

  @Test
  void aPauseDoesNotMakeAnExcludedSandboxCount() {
    sweep(Scene.of(young(), young(EXCLUDED, PAUSED)).with(MAX_COUNT_1), "young, excluded");
    sweep(
        Scene.of(young(), young(EXCLUDED, PAUSED, WITH_DUE_COMPANION)).with(MAX_COUNT_1),
        "young, excluded, excluded");
    sweep(Scene.of(young(), young(PAUSED)).with(MAX_COUNT_1), "budget, paused");
    sweep(Scene.of(old(), young(EXCLUDED, PAUSED)).with(KEEP_NEWEST_1), "newest, excluded");
    assertThat(asked(Scene.of(old(PAUSED)), null, Question.EXCLUDE)).isEmpty();
  }

  @Test
  void aSandboxThatAConfirmedPlanLeavesOutKeepsTheDueTreeAroundIt() {
    sweep(Scene.of(young(IN_A_DUE_SANDBOX, NOT_APPROVED)), "young, limit");
    sweep(Scene.of(old(NOT_APPROVED), young(IN_A_DUE_SANDBOX)), "limit, deadline, deadline");
  }

  @Test
  void noFactIsReadThatCannotChangeThePlan() {
    Scene oldAndYoung = Scene.of(old(), young());

    assertThat(asked(oldAndYoung, null, Question.LIFE)).isEmpty();
    assertThat(asked(oldAndYoung, BytePath.ROOT, Question.LIFE)).containsExactly("one");
    assertThat(asked(oldAndYoung, BytePath.ROOT, Question.SIZE)).isEmpty();
    assertThat(asked(oldAndYoung, BytePath.ROOT, Question.TIES)).containsExactly("one");
    assertThat(asked(oldAndYoung, BytePath.ROOT, Question.OWNER)).isEmpty();
    assertThat(asked(Scene.of(old(), old()), Known.path("0/two/file"), Question.LIFE))
        .containsExactly("two");
    assertThat(
            asked(
                Scene.of(old(), young(), young()).with(MAX_COUNT_1, MAX_REMOVALS_1),
                null,
                Question.LIFE))
        .containsExactly("one");
    assertThat(asked(Scene.of(old(), young()).with(SHORT_OF_1), null, Question.SIZE))
        .containsExactly("one");
  }

  private static List<String> asked(Scene scene, @Nullable BytePath shown, Question question) {
    ModelRun run = new ModelRun(new ModelNode(scene), shown);
    run.plan();
    return run.sandboxes.stream()
        .filter(sandbox -> sandbox.first().knows(question))
        .map(sandbox -> sandbox.name().name().toString())
        .toList();
  }

  /** A fate is the motive for a deletion, "aside", or the reason to keep. */
  private static void sweep(Scene scene, String fates) {
    Invariants sweep = new Invariants(scene);
    Map<String, String> words = Invariants.words(sweep.result());

    assertThat(
            new ModelNode(scene)
                .dirs.stream()
                    .filter(dir -> words.containsKey(dir.name))
                    .map(dir -> words.get(dir.name).replaceAll("delete for |set-(aside).*", "$1"))
                    .collect(Collectors.joining(", ")))
        .as("%s", scene)
        .isEqualTo(fates);
    sweep.check();
  }
}
