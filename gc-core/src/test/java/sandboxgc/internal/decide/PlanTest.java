package sandboxgc.internal.decide;

import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Known.HALF_FULL;
import static sandboxgc.internal.decide.Known.aged;
import static sandboxgc.internal.decide.Known.deadline;
import static sandboxgc.internal.decide.Known.goal;
import static sandboxgc.internal.decide.Known.member;
import static sandboxgc.internal.decide.Known.path;
import static sandboxgc.internal.decide.Known.sandbox;
import static sandboxgc.internal.decide.Known.scheduled;
import static sandboxgc.internal.decide.Known.tenHours;
import static sandboxgc.internal.decide.ModelNode.DISK;
import static sandboxgc.internal.decide.ModelNode.NOW;

import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Policy;

/** What a plan says beside the fates: its order, its needs and its estimate of the disk. */
class PlanTest {
  private static final Tree.Deadline PASSED = deadline(Tree.Deadline.Place.OWN, -1);

  private DiskUsage usage = HALF_FULL;

  @Test
  void aUnitWaitsForWhatHasMountedAnyOfItsTrees() {
    Plan plan =
        plan(
            tenHours(),
            sandbox(member("a"), mountedIn(member("a@tmp"), "b")),
            sandbox(mountedIn(member("b"))));

    assertThat(plan.units())
        .containsExactly(
            new Plan.Unit(List.of(1), List.of(), null, 0),
            new Plan.Unit(List.of(0), List.of(0), null, 0));
  }

  @Test
  void aRingThatStaysNamesTheImporterOutsideIt() {
    Plan plan =
        plan(
            tenHours(),
            sandbox(mountedIn(member("a"), "b", "c")),
            sandbox(mountedIn(member("b"), "a")));

    assertThat(fates(plan)).containsExactly("a is exported: c", "b is exported: a");
  }

  @Test
  void thePartsOfASplitSandboxGoOneAfterTheOther() {
    Tree outer = member("outer").as(Tree.Role.ENCLOSING);
    List<Sandbox> parts =
        sandbox(scheduled(member("a"), PASSED), member("a@tmp"), outer).splitByDeadline(NOW);

    assertThat(parts.get(0).trees())
        .extracting(Tree::role)
        .containsExactly(Tree.Role.MEMBER, Tree.Role.COMPANION, Tree.Role.ENCLOSING);
    assertThat(plan(tenHours(), parts.get(0), parts.get(1)).units())
        .extracting(Plan.Unit::after)
        .containsExactly(List.of(), List.of(0));
  }

  @Test
  void whatGoesWithAParentThatIsDueMakesRoomInTheBudget() {
    Sandbox parent = sandbox(null, Sandbox.Kind.NAMED, scheduled(member("dir"), PASSED));

    for (Root.Builder root : List.of(tenHours().maxCount(1L), tenHours().maxSize(10L))) {
      Plan plan = plan(root, young("a", 5, 10), young("dir/b", 4, 10), parent);

      assertThat(plan.carriers()).isEqualTo(Map.of(1, path("dir")));
      assertThat(plan.units()).extracting(Plan.Unit::sandboxes).containsExactly(List.of(2));
    }
  }

  @Test
  void aNewPlanCreditsTheBudgetWithAllOfASandboxThatContainedAnother() {
    Sandbox.Ended gone =
        new Sandbox.Ended(new Decision.Keep(path("job"), Verdict.of(Outcome.REMOVED, "")), true);
    Sandbox outer = young("job", 5, 15).endedAs(gone);
    Sandbox inner =
        sandbox(young("job/cache", 5, 10).first(), member("job").as(Tree.Role.ENCLOSING))
            .endedAs(gone);

    assertThat(plan(tenHours().maxSize(10L), outer, inner, young("b", 4, 10)).units()).isEmpty();
    assertThat(plan(tenHours().maxSize(10L), inner, outer, young("b", 4, 10)).units()).isEmpty();
  }

  @Test
  void aPartInsideAnotherCountsOnceAsFreed() {
    Sandbox.Ended gone =
        new Sandbox.Ended(new Decision.Keep(path("job/p"), Verdict.of(Outcome.REMOVED, "")), true);
    Tree job = member("job").as(Tree.Role.ENCLOSING);
    Sandbox part =
        sandbox(tenHours(), Sandbox.Kind.NAMED, young("job/p", 5, 10).first(), job).endedAs(gone);
    Sandbox inner =
        sandbox(tenHours(), Sandbox.Kind.NAMED, young("job/p/q", 5, 6).first(), job).endedAs(gone);

    for (List<Sandbox> parts : List.of(List.of(part, inner), List.of(inner, part))) {
      Sandbox[] all = {young("b", 5, 10), young("job", 4, 15), parts.get(0), parts.get(1)};

      assertThat(plan(tenHours().maxSize(15L), all).units()).isEmpty();
      assertThat(plan(tenHours().maxSize(14L), all).units()).hasSize(1);
    }
  }

  @Test
  void pressureSaysForWhichRootItDeletesAndWhatItLeaves() {
    Plan plan = plan(tenHours().high(0.495).low(0.495), young("a", 5, 0), young("b", 4, 10));

    assertThat(fates(plan).get(0)).endsWith("removing it would free nothing on this filesystem");
    assertThat(plan.units()).singleElement().extracting(Plan.Unit::forRoomIn).isNotNull();
    assertThat(plan.left()).isEqualTo(Map.of(DISK, HALF_FULL.less(10, 0)));
  }

  @Test
  void aLimitDoesNotMakeADiskHopeless() {
    Plan plan =
        plan(tenHours().high(0.2).low(0.2).maxRemovals(1L), young("a", 5, 2), young("b", 4, 20));

    assertThat(fates(plan).get(0)).startsWith("delete for pressure");
  }

  @Test
  void theDirectoriesOfAHardLinkedCopyCountOnlyOnceOneOfItsFilesIsFreed() {
    Sandbox[] pairs = {
      linked("a1", 9, 1),
      linked("a2", 8, 2),
      linked("a3", 7, 3),
      linked("b1", 6, 1),
      linked("b2", 5, 2),
      linked("b3", 4, 3)
    };

    Plan one = plan(tenHours().high(0.34).low(0.34), pairs);
    Plan two = plan(tenHours().high(0.3).low(0.3), pairs);

    assertThat(one.units()).flatExtracting(Plan.Unit::sandboxes).containsExactly(0, 3);
    assertThat(two.units()).flatExtracting(Plan.Unit::sandboxes).containsExactly(0, 1, 3, 4);
    assertThat(two.left().get(DISK).usedBytes()).isEqualTo(180);
    // The run measures the disk, and so would stop here.
    assertThat(plan(tenHours().high(0.48).low(0.48), pairs).units()).hasSize(1);
  }

  @Test
  void nothingGoesEarlyThatWouldHardlyFreeAnything() {
    long mebibyte = 1 << 20;
    TreeSize directories = new TreeSize(1, mebibyte, mebibyte, 1, mebibyte, Map.of());
    Tree bare = aged(member("a"), 5, 5).with(Question.SIZE, directories);

    assertThat(plan(tenHours().high(0.4).low(0.4), sandbox(bare)).units()).isEmpty();
    assertThat(fates(plan(tenHours().maxSize(5L), young("a", 5, 0), young("b", 4, 10))).get(0))
        .startsWith("a is young");
    usage = new DiskUsage(0, 1000, 900, 1000);
    assertThat(fates(plan(tenHours().high(0.5).low(0.5), young("a", 5, 0))).get(0))
        .contains("would free nothing");
  }

  @Test
  void aYoungSandboxThatAnotherCollectorIsRemovingMeetsTheBudget() {
    Tree underWay =
        aged(member("a"), 5, 5)
            .with(Question.LIFE, Verdict.kept(Reason.LOCKED, ""))
            .with(Question.UNDER_WAY, true);

    assertThat(plan(tenHours().maxCount(1L), sandbox(underWay), young("b", 4, 10)).units())
        .isEmpty();
  }

  @Test
  void aGroupThatKeepNewestSparesWholeIsNotWalked() {
    Tree unwalked =
        member("a")
            .with(Question.AGE, new Tree.Age(TreeTimes.created(ModelNode.hoursAgo(30)), false));

    assertThat(fates(plan(tenHours().keepNewest(1), sandbox(unwalked))))
        .containsExactly("a is newest: keep-newest is 1");
  }

  @Test
  void whatMayBeNoBuildIsSparedBesideTheNewestBuild() {
    TreeTimes renewed =
        new TreeTimes(ModelNode.hoursAgo(20), ModelNode.hoursAgo(20), TreeTimes.Use.RESTORED);
    Tree restored = member("c").with(Question.AGE, new Tree.Age(renewed, true));
    Tree loneCompanion = aged(member("c@tmp"), 20, 20);
    Tree inADueParent =
        scheduled(aged(member("c"), 20, 20), deadline(Tree.Deadline.Place.ABOVE, -1));
    Root.Builder root = tenHours().keepNewest(1).companions(List.of("@tmp"));

    for (Tree newer : List.of(restored, loneCompanion, inADueParent)) {
      Plan plan =
          plan(root, sandbox(aged(member("a"), 40, 40)), sandbox(member("b")), sandbox(newer));

      assertThat(plan.units()).extracting(Plan.Unit::sandboxes).containsExactly(List.of(0));
    }
  }

  @Test
  void theOldestAreReadInBatchesThatGrowWithWhatIsKnown() {
    assertThat(needsAmongAHundred(0)).isEqualTo(17);
    assertThat(needsAmongAHundred(10)).isEqualTo(41);
  }

  private int needsAmongAHundred(int known) {
    Sandbox[] sandboxes =
        IntStream.range(0, 100)
            .mapToObj(
                i ->
                    aged(member("job" + (100 + i)), 5, 5)
                        .forgetting(i < known ? Set.of() : Set.of(Question.LIFE)))
            .map(Known::sandbox)
            .toArray(Sandbox[]::new);
    return plan(tenHours().maxCount(1L), sandboxes).needs().size();
  }

  private static Sandbox young(String name, int hours, long bytes) {
    return sandbox(
        aged(member(name), hours, hours)
            .with(Question.SIZE, new TreeSize(1, bytes, bytes, 0, 0, Map.of())));
  }

  private static Tree mountedIn(Tree tree, String... others) {
    Map<BytePath, Verdict> importers = new LinkedHashMap<>();
    for (String other : others) {
      importers.put(path(other), Verdict.kept(Reason.EXPORTED, other));
    }
    return tree.with(Question.TIES, new Tree.Ties(null, true)).with(Question.IMPORTERS, importers);
  }

  private static List<String> fates(Plan plan) {
    return plan.decisions().stream().map(Known::say).toList();
  }

  /** Puts the sandboxes in one root. */
  private Plan plan(Root.Builder builder, Sandbox... sandboxes) {
    SweptRoot root = new SweptRoot(Policy.of(builder.build()), DISK, usage, NOW);
    return Planner.plan(
        goal(Goal.Kind.SWEEP),
        Arrays.stream(sandboxes)
            .map(
                one ->
                    new Sandbox(
                        one.name(),
                        one.kind(),
                        one.trees(),
                        root,
                        DISK,
                        Duration.ZERO,
                        null,
                        one.ended()))
            .toList(),
        Map.of(DISK, new Disk(usage, root.isUnderPressure(), null)),
        Set.of());
  }

  private static Sandbox linked(String name, int hours, long file) {
    TreeSize size = new TreeSize(2, 130, 30, 1, 30, Map.of(file, new TreeSize.Links(1, 2, 100)));
    return sandbox(aged(member(name), hours, hours).with(Question.SIZE, size));
  }
}
