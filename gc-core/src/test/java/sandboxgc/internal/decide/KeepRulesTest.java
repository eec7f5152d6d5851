package sandboxgc.internal.decide;

import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.internal.decide.Goal.Kind.COLLECT;
import static sandboxgc.internal.decide.Goal.Kind.REMOVE;
import static sandboxgc.internal.decide.Goal.Kind.SWEEP;
import static sandboxgc.internal.decide.Known.absent;
import static sandboxgc.internal.decide.Known.aged;
import static sandboxgc.internal.decide.Known.deadline;
import static sandboxgc.internal.decide.Known.goal;
import static sandboxgc.internal.decide.Known.member;
import static sandboxgc.internal.decide.Known.path;
import static sandboxgc.internal.decide.Known.sandbox;
import static sandboxgc.internal.decide.Known.say;
import static sandboxgc.internal.decide.Known.scheduled;
import static sandboxgc.internal.decide.Known.tenHours;
import static sandboxgc.internal.decide.Known.tree;
import static sandboxgc.internal.model.Tree.State.PRESENT;

import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.Action;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.KeepRules.Depth;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

class KeepRulesTest {
  private static final Verdict LIVE = Verdict.kept(Reason.LIVE, "");
  private static final Tree JOB = member("job");

  @ParameterizedTest
  @CsvSource({
    "PAUSE,      COLLECT SWEEP,                MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "EXCLUDE,    COLLECT SWEEP,                MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "PROTECTION, REMOVE UNMOUNT COLLECT SWEEP, MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "PIN,        REMOVE UNMOUNT COLLECT SWEEP, MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "LISTED,     REMOVE UNMOUNT COLLECT SWEEP, MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "CGROUP,     REMOVE UNMOUNT COLLECT SWEEP, MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "LIFE,       REMOVE UNMOUNT COLLECT SWEEP, MEMBER COMPANION ENCLOSING COMPANION_OF_ENCLOSING",
    "OBSTACLE,   REMOVE UNMOUNT COLLECT SWEEP, MEMBER",
    "MOVED_DEADLINE, COLLECT SWEEP,            MEMBER COMPANION COMPANION_OF_ENCLOSING",
    "BACK_OFF,   COLLECT SWEEP,                MEMBER",
    "NO_MOUNTS,  UNMOUNT,                      ''",
  })
  void aRuleBindsTheseGoalsAndAsksTheseTrees(Question question, String goals, String roles) {
    Sandbox held = sandbox(JOB.with(question, LIVE));

    assertThat(
            Arrays.stream(Goal.Kind.values())
                .filter(kind -> judge(kind, held).equals("job is live"))
                .map(Enum::name)
                .collect(Collectors.joining(" ")))
        .isEqualTo(goals);
    assertThat(
            Arrays.stream(Tree.Role.values())
                .map(role -> tree("other", PRESENT, role).with(question, LIVE))
                .filter(other -> judge(SWEEP, sandbox(JOB, other)).equals("other is live"))
                .map(other -> other.role().name())
                .collect(Collectors.joining(" ")))
        .isEqualTo(roles);
  }

  @Test
  void aDeadlineTakesADirectoryOutOfALiveSandbox() {
    Tree outer = tree("outer", PRESENT, Tree.Role.ENCLOSING).with(Question.LIFE, LIVE);
    Tree companion = tree("tmp", PRESENT, Tree.Role.COMPANION).with(Question.LIFE, LIVE);
    Tree due = scheduled(JOB, deadline(Tree.Deadline.Place.OWN, -1));

    assertThat(judge(SWEEP, sandbox(due, outer))).startsWith("delete for deadline");
    assertThat(judge(REMOVE, sandbox(null, Sandbox.Kind.NAMED, JOB, outer))).startsWith("delete");
    assertThat(judge(SWEEP, sandbox(due, companion))).isEqualTo("tmp is live");
  }

  @Test
  void aCostlyFactIsAskedForOnlyOnceNothingElseKeepsTheSandbox() {
    Tree unscanned = JOB.forgetting(Set.of(Question.LIFE));
    KeepRules rules = new KeepRules(goal(SWEEP), importer -> false);

    assertThat(judge(SWEEP, sandbox(unscanned))).isEqualTo("needs LIFE of tree 0");
    assertThat(judge(SWEEP, sandbox(aged(unscanned, 1, 1)))).startsWith("job is young");
    assertThat(say(rules.judge(sandbox(unscanned), Demand.EXPIRY, Depth.QUICK)))
        .startsWith("delete for age");
  }

  @Test
  void aFactThatCannotBeReadKeeps() {
    Tree unread = new Tree(path("tmp"), PRESENT, Tree.Role.COMPANION);

    assertThat(judge(SWEEP, sandbox(JOB, unread))).isEqualTo("needs PRESENCE of tree 1");
    assertThat(judge(SWEEP, sandbox(unread.as(Tree.Role.MEMBER))))
        .isEqualTo("needs PRESENCE of tree 0");
    assertThat(judge(SWEEP, sandbox(JOB, unread.failed(Verdict.failed(Reason.IO, "")))))
        .isEqualTo("tmp is io");
    assertThat(judge(SWEEP, sandbox(JOB.with(Question.PAUSE, LIVE), unread.as(Tree.Role.MEMBER))))
        .isEqualTo("needs PRESENCE of tree 1");
  }

  @Test
  void anImporterKeepsUnlessItGoesToo() {
    Sandbox mounted = sandbox(JOB.with(Question.IMPORTERS, Map.of(path("other"), LIVE)));
    KeepRules together = new KeepRules(goal(SWEEP), path("other")::equals);

    assertThat(judge(SWEEP, mounted)).isEqualTo("job is live");
    assertThat(judge(Goal.Kind.UNMOUNT, mounted)).isEqualTo("unmount for hand");
    assertThat(say(together.judge(mounted, Demand.EXPIRY, Depth.FULL))).startsWith("delete");
  }

  @Test
  void ofATreeThatIsGoneOnlyItsDeadlineAndItsCgroupCanBeKept() {
    Tree paused = JOB.with(Question.PAUSE, LIVE);

    assertThat(judge(SWEEP, sandbox(absent(paused, false)))).isEqualTo("job is absent");
    assertThat(judge(COLLECT, sandbox(absent(JOB, false)))).isEqualTo("job is absent");
    assertThat(judge(COLLECT, sandbox(absent(paused, false)))).isEqualTo("job is live");
    assertThat(judge(COLLECT, sandbox(absent(paused, false), member("tmp")))).startsWith("delete");
    assertThat(judge(COLLECT, sandbox(absent(JOB.with(Question.CGROUP, LIVE), true))))
        .isEqualTo("job is live");
    assertThat(judge(COLLECT, sandbox(absent(JOB.with(Question.OTHER_CONFIGURATION, LIVE), true))))
        .isEqualTo("job is live");
    assertThat(judge(COLLECT, sandbox(absent(JOB.with(Question.LIFE, LIVE), true))))
        .isEqualTo("delete for deadline");
  }

  @ParameterizedTest
  @CsvSource({
    "DELETE,    0, delete for age",
    "DELETE,    2, set-aside for age",
    "SET_ASIDE, 2, set-aside for age",
    "SET_ASIDE, 0, job is limit",
    ",          0, delete for age",
  })
  void noActionIsWorseThanTheApprovedOne(@Nullable Action approved, int grace, String fate) {
    Sandbox job = sandbox(tenHours().grace(ofHours(grace)), Sandbox.Kind.MATCHED, JOB);

    assertThat(apply(row(approved), job, Demand.EXPIRY)).startsWith(fate);
  }

  @Test
  void pressureCutsOnlyAGraceWhoseEndWasApproved() {
    Sandbox job = sandbox(tenHours().grace(ofHours(2)), Sandbox.Kind.MATCHED, JOB);
    Tree trash = tree("job", Tree.State.TRASH, Tree.Role.MEMBER);

    assertThat(apply(row(Action.DELETE), job, Demand.PRESSURE)).startsWith("delete");
    assertThat(apply(row(Action.SET_ASIDE), job, Demand.PRESSURE)).startsWith("set-aside");
    assertThat(apply(row(null), job, Demand.PRESSURE)).startsWith("set-aside");
    assertThat(apply(row(Action.SET_ASIDE), sandbox(trash), Demand.EXPIRY)).startsWith("delete");
  }

  @Test
  void whatThePlanDidNotTakeStays() {
    Result inUse = Verdict.kept(Reason.IN_USE, "").on(JOB.path());

    assertThat(apply(LIVE.on(JOB.path()), sandbox(JOB), Demand.EXPIRY)).startsWith("job is limit");
    assertThat(apply(inUse, sandbox(JOB), Demand.EXPIRY)).isEqualTo("job is in-use");
    assertThat(apply(row(Action.DELETE), sandbox(JOB, member("tmp")), Demand.EXPIRY))
        .startsWith("tmp is limit");
    assertThat(apply(row(Action.DELETE), sandbox(JOB, absent(member("tmp"), false)), Demand.EXPIRY))
        .startsWith("delete");
  }

  @Test
  void aVerdictNamesTheTreeThatCausedIt() {
    Decision.Keep keep = new Decision.Keep(path("job"), Verdict.kept(Reason.LIVE, "runs"));

    assertThat(keep.on(path("job")).detail()).isEqualTo("runs");
    assertThat(keep.on(path("job@tmp")).detail()).isEqualTo("its companion job: runs");
    assertThat(keep.on(path("job/inner")).detail()).isEqualTo("/jobs/job: runs");
    assertThat(new Decision.Keep(path("job"), Verdict.ABSENT).on(path("job@tmp")))
        .isEqualTo(Verdict.ABSENT);
  }

  private static Result row(@Nullable Action action) {
    return Verdict.of(Outcome.WOULD_REMOVE, "").on(JOB.path()).with(action, null);
  }

  private static String apply(Result row, Sandbox sandbox, Demand demand) {
    Goal goal = new Goal(SWEEP, ModelNode.NOW, null, Map.of(row.path(), row));
    return say(new KeepRules(goal, importer -> false).judge(sandbox, demand, Depth.FULL));
  }

  private static String judge(Goal.Kind kind, Sandbox sandbox) {
    return say(
        new KeepRules(goal(kind), importer -> false).judge(sandbox, Demand.EXPIRY, Depth.FULL));
  }
}
