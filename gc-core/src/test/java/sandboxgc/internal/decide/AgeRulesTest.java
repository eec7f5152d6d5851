package sandboxgc.internal.decide;

import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Demand.COUNT;
import static sandboxgc.internal.decide.Demand.EXPIRY;
import static sandboxgc.internal.decide.Demand.PRESSURE;
import static sandboxgc.internal.decide.Demand.SIZE;
import static sandboxgc.internal.decide.Goal.Kind.COLLECT;
import static sandboxgc.internal.decide.Goal.Kind.SWEEP;
import static sandboxgc.internal.decide.Known.absent;
import static sandboxgc.internal.decide.Known.aged;
import static sandboxgc.internal.decide.Known.deadline;
import static sandboxgc.internal.decide.Known.goal;
import static sandboxgc.internal.decide.Known.member;
import static sandboxgc.internal.decide.Known.sandbox;
import static sandboxgc.internal.decide.Known.say;
import static sandboxgc.internal.decide.Known.scheduled;
import static sandboxgc.internal.decide.Known.tenHours;
import static sandboxgc.internal.decide.Known.tree;
import static sandboxgc.internal.decide.ModelNode.hoursAgo;
import static sandboxgc.internal.decide.Sandbox.Kind.MATCHED;
import static sandboxgc.internal.decide.Sandbox.Kind.NAMED;
import static sandboxgc.internal.model.Tree.Deadline.Place.ABOVE;
import static sandboxgc.internal.model.Tree.Deadline.Place.INSIDE;
import static sandboxgc.internal.model.Tree.Deadline.Place.OWN;

import java.time.Instant;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.decide.KeepRules.Depth;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Tree.Deadline.Pull;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;

/** It is noon. */
class AgeRulesTest {
  private static final Tree JOB = member("job");
  private static final Tree ASIDE = tree("job", Tree.State.SET_ASIDE, Tree.Role.MEMBER);

  @Test
  void aSandboxIsAsYoungAsItsYoungestMember() {
    assertThat(judge(tenHours(), EXPIRY, aged(JOB, 10, 10)))
        .isEqualTo("delete for age: changed 10h ago; the limit is 10h");
    assertThat(judge(tenHours(), EXPIRY, JOB, aged(member("tmp"), 9, 9), member("log")))
        .isEqualTo("tmp is young: changed 9h ago; the limit is 10h");
    Tree.Age top = new Tree.Age(aged(JOB, 9, 9).age().times(), false);
    assertThat(judge(tenHours(), EXPIRY, JOB.with(Question.AGE, top)))
        .isEqualTo("job is young: changed in the last 9h; the limit is 10h");
    assertThat(judge(tenHours(), EXPIRY, aged(JOB, 30, 1)))
        .isEqualTo(
            "job is young: moved, copied or given new attributes 1h ago; the limit is 10h; trust-mtime would ignore that ctime");
    assertThat(judge(tenHours().olderThan(null), EXPIRY, JOB))
        .endsWith("only a budget or pressure removes here");
  }

  @Test
  void budgetsAndPressureGoByMinAgeAndOnlyANeedForSpaceCutsTheGrace() {
    Root.Builder root = tenHours().minAge(ofHours(2)).grace(ofHours(5));

    assertThat(judge(root, PRESSURE, aged(JOB, 1, 1))).endsWith("1h ago; min-age is 2h");
    assertThat(judge(root, EXPIRY, JOB)).startsWith("set-aside for age");
    assertThat(judge(root, COUNT, aged(JOB, 2, 2))).startsWith("set-aside for budget");
    assertThat(judge(root, SIZE, aged(JOB, 2, 2))).startsWith("delete for budget");
    assertThat(judge(root, PRESSURE, aged(JOB, 2, 2))).startsWith("delete for pressure");
    assertThat(judge(tenHours().minAge(ofHours(40)), EXPIRY, JOB)).startsWith("delete for age");
  }

  @Test
  void headroomShrinksTheLimitAndBringsDeadlinesForwardButNotBelowMinAge() {
    Root.Builder root = tenHours().headroom(0.2);
    Tree soon = scheduled(aged(JOB, 4, 4), deadline(OWN, 7));

    assertThat(judge(root, EXPIRY, JOB)).endsWith("the limit is 3h at 50% disk use");
    assertThat(judge(root, EXPIRY, soon)).startsWith("delete for deadline: the disk's headroom");
    assertThat(judge(root, EXPIRY, scheduled(JOB, deadline(OWN, 8)))).contains("scheduled");
    assertThat(judge(root.minAge(ofHours(5)), EXPIRY, JOB)).contains("the limit is 5h");
    assertThat(judge(root, EXPIRY, soon)).contains("scheduled: due at 2030-01-02T19:00");
    assertThat(judge(root, PRESSURE, scheduled(soon, deadline(OWN, 1), deadline(INSIDE, 2))))
        .contains("scheduled: /jobs/INSIDE is due at 2030-01-02T14:00");
  }

  @Test
  void aDeadlineDecidesWhateverTheAgeAndOnlyPressureBringsItForward() {
    Tree later = scheduled(JOB, deadline(OWN, 1), deadline(INSIDE, 3), deadline(ABOVE, 2));

    assertThat(judge(tenHours(), EXPIRY, scheduled(aged(JOB, 0, 0), deadline(OWN, 0))))
        .isEqualTo("delete for deadline: its deadline has passed");
    assertThat(judge(tenHours(), SIZE, later)).contains("INSIDE is due at 2030-01-02T15:00");
    assertThat(judge(tenHours(), PRESSURE, later)).startsWith("delete for pressure");
    assertThat(judge(tenHours(), PRESSURE, scheduled(JOB, inAnHour(Pull.FORBIDDEN, null))))
        .contains("scheduled");
  }

  @Test
  void aDirectoryThatIsDueDoesNotWaitForTheOneAboveIt() {
    assertThat(judge(tenHours(), EXPIRY, scheduled(JOB, deadline(ABOVE, 1)))).contains("scheduled");
    assertThat(judge(tenHours(), EXPIRY, scheduled(JOB, deadline(ABOVE, 1), deadline(OWN, -1))))
        .startsWith("delete for deadline");
    assertThat(judge(tenHours(), EXPIRY, scheduled(JOB, deadline(ABOVE, 2), deadline(OWN, 1))))
        .contains("ABOVE is due");
  }

  @Test
  void aPruneTakesWhatItHasChosenUnlessAnotherAgentMustBeAsked() {
    Verdict agent = Verdict.kept(Reason.LIVE, "");
    Tree.Deadline chosen = inAnHour(Pull.CHOSEN, null);

    assertThat(collect(chosen, deadline(ABOVE, 5))).isEqualTo("delete for deadline");
    assertThat(collect(inAnHour(Pull.ALLOWED, null))).contains("scheduled");
    assertThat(collect(inAnHour(Pull.CHOSEN, agent), chosen)).isEqualTo("job is live");
  }

  @Test
  void aSweepLeavesADirectoryThatWasFoundOnlyByADeadlineWhichHasEnded() {
    assertThat(judge(SWEEP, sandbox(tenHours(), NAMED, JOB), EXPIRY)).endsWith("no longer due");
    assertThat(judge(SWEEP, sandbox(null, NAMED, JOB), EXPIRY)).endsWith("no longer due");
  }

  @Test
  void aWriteStartsTheGraceAgainAndOnlyANeedForSpaceEndsItEarly() {
    Root.Builder root = tenHours().grace(ofHours(4)).minAge(ofHours(2));

    assertThat(judge(tenHours().grace(ofHours(3)), EXPIRY, ASIDE))
        .isEqualTo("delete for leftover: set aside 3h ago; its grace has run out");
    assertThat(judge(tenHours().grace(ofHours(3)), EXPIRY, aged(ASIDE, 1, 1)))
        .contains("scheduled: set aside, and written to 1h ago; due at 2030-01-02T14:00");
    assertThat(judge(root, COUNT, ASIDE)).contains("scheduled");
    assertThat(judge(root, SIZE, ASIDE)).startsWith("delete for budget");
    assertThat(judge(root, PRESSURE, ASIDE)).startsWith("delete for pressure");
    assertThat(judge(root, PRESSURE, aged(ASIDE, 1, 1))).contains("scheduled");
  }

  @Test
  void aTreeIsWalkedOnlyIfNoTopProvesItYoung() {
    Tree old =
        JOB.with(
            Question.AGE,
            new Tree.Age(new TreeTimes(hoursAgo(30), hoursAgo(30), TreeTimes.Use.CHANGED), false));
    Tree unread = member("tmp").forgetting(Set.of(Question.AGE));
    Tree aside = ASIDE.with(Question.AGE, old.age());

    assertThat(judge(tenHours(), EXPIRY, old, unread)).isEqualTo("needs AGE of tree 1");
    assertThat(judge(tenHours(), EXPIRY, old, absent(unread, false)))
        .isEqualTo("needs AGE of tree 0");
    assertThat(judge(tenHours(), EXPIRY, old, aged(unread, 1, 1))).startsWith("tmp is young");
    assertThat(judge(tenHours().grace(ofHours(3)), EXPIRY, aside)).startsWith("needs AGE");
    assertThat(judge(tenHours().grace(ofHours(4)), EXPIRY, aside)).contains("scheduled");
  }

  @Test
  void itExpiresByItsGraceItsDeadlinesOrItsAge() {
    assertThat(expiry(tenHours(), aged(JOB, 30, 4))).isEqualTo(hoursAgo(-6));
    assertThat(expiry(tenHours(), scheduled(JOB, deadline(INSIDE, 2)))).isEqualTo(hoursAgo(-2));
    assertThat(
            expiry(tenHours(), scheduled(aged(JOB, 0, 0), deadline(OWN, -1), deadline(ABOVE, 2))))
        .isEqualTo(hoursAgo(1));
    assertThat(expiry(tenHours(), scheduled(JOB, deadline(OWN, 1), deadline(ABOVE, 2))))
        .isEqualTo(hoursAgo(-1));
    assertThat(expiry(tenHours().grace(ofHours(4)), ASIDE)).isEqualTo(hoursAgo(-1));
    assertThat(expiry(null, scheduled(JOB, deadline(INSIDE, 2)))).isNull();
    assertThat(expiry(tenHours(), JOB.forgetting(Set.of(Question.AGE)))).isNull();
  }

  @Test
  void headroomBringsTheDateOfADeadlineForwardButNotBelowMinAge() {
    Root.Builder root = tenHours().headroom(0.2).minAge(ofHours(2));

    assertThat(expiry(root, scheduled(JOB, deadline(OWN, 8)))).isEqualTo(hoursAgo(-1));
    assertThat(expiry(root, scheduled(aged(JOB, 0, 0), deadline(OWN, 8)))).isEqualTo(hoursAgo(-2));
    assertThat(expiry(root, scheduled(JOB, inAnHour(Pull.FORBIDDEN, null))))
        .isEqualTo(hoursAgo(-1));
  }

  @Test
  void onlyANeedForSpaceTakesASandboxDuringTheGraceOfAPart() {
    Tree job =
        scheduled(JOB, new Tree.Deadline(ASIDE.path(), hoursAgo(-1), INSIDE, Pull.GRACE, null));

    assertThat(judge(tenHours().headroom(0.2), EXPIRY, job)).contains("scheduled");
    assertThat(judge(tenHours(), COUNT, job)).contains("scheduled");
    assertThat(judge(tenHours(), SIZE, job)).startsWith("delete for budget");
  }

  @Test
  void aGraceThatADeadlineEndsCanBeShortenedButNotLengthened() {
    Tree part = scheduled(ASIDE, inAnHour(Pull.GRACE, null));

    assertThat(judge(tenHours().grace(ofHours(2)), EXPIRY, part)).startsWith("delete for leftover");
    assertThat(expiry(tenHours().grace(ofHours(2)), part)).isEqualTo(hoursAgo(1));
    assertThat(expiry(tenHours().grace(ofHours(9)), part)).isEqualTo(hoursAgo(-1));
    assertThat(expiry(tenHours().grace(ofHours(2)), scheduled(ASIDE, deadline(OWN, 5))))
        .isEqualTo(hoursAgo(-5));
  }

  private static Tree.Deadline inAnHour(Pull pull, @Nullable Verdict otherAgent) {
    return new Tree.Deadline(JOB.path(), hoursAgo(-1), OWN, pull, otherAgent);
  }

  private static @Nullable Instant expiry(Root.@Nullable Builder root, Tree tree) {
    return new AgeRules(goal(SWEEP), sandbox(root, MATCHED, tree), EXPIRY).expiry();
  }

  private static String collect(Tree.Deadline... deadlines) {
    return judge(COLLECT, sandbox(null, NAMED, scheduled(JOB, deadlines)), EXPIRY);
  }

  private static String judge(Root.Builder root, Demand demand, Tree... trees) {
    return judge(SWEEP, sandbox(root, MATCHED, trees), demand);
  }

  private static String judge(Goal.Kind kind, Sandbox sandbox, Demand demand) {
    return say(new KeepRules(goal(kind), importer -> true).judge(sandbox, demand, Depth.FULL));
  }
}
