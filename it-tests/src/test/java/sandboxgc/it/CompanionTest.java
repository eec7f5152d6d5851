package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Plan;
import sandboxgc.Progress;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

class CompanionTest {
  private static final Duration MONTH = Duration.ofDays(30);

  @RegisterExtension final Rig rig = new Rig();

  private Root.Builder root() {
    return Root.at(rig.path("work")).companions(List.of("@tmp", "@2"));
  }

  private void make(Duration age, String... names) throws IOException {
    for (String name : names) {
      rig.age(rig.sandbox("work/" + name), age);
    }
  }

  @Test
  void aFileWithAllItsLinksInTheSandboxCountsForItsAge() throws Exception {
    rig.sh(
        "mkdir work; cd work; mkdir a a@tmp b b@tmp; touch a/f b/f; ln a/f a@tmp; ln b/f b@tmp; ln b/f ..");
    rig.age(rig.path("work"), MONTH);
    rig.sh("echo new | tee work/a/f work/b/f");

    Swept.of(rig, root().olderThan(Duration.ofDays(7)).trustMtime(true));

    assertThat(rig.names("work")).containsExactly("a", "a@tmp");
  }

  @Test
  void namingAMissingCompanionTooRemovesTheSandboxOnce() throws Exception {
    List<BytePath> named = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      named.add(BytePath.of(rig.sandbox("work/job" + i)));
      named.add(BytePath.of(rig.path("work/job" + i + "@tmp")));
    }

    try (GcService gc = Swept.service(rig).root(root().olderThan(MONTH).build()).build()) {
      Report report = gc.collect(named, Options.builder().build());

      assertThat(report.count(Outcome.REMOVED)).isEqualTo(30);
      assertThat(report.count(Outcome.ABSENT)).isEqualTo(30);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "@tmp", "@2@tmp"})
  void whateverKeepsOneDirectoryKeepsAllOfItsGroup(String held) throws Exception {
    List<String> reasons = List.of("young", "pinned", "live", "locked", "in-use", "exported");
    List<String> suffixes = List.of("", "@tmp", "@2", "@2@tmp");
    for (String suffix : suffixes) {
      make(MONTH, "done" + suffix);
      for (String reason : reasons) {
        make(MONTH, reason + suffix);
      }
    }
    rig.file("work/young" + held + "/d0/f0", "new");
    rig.file("work/pinned" + held + "/.gc-keep", "");
    rig.holder("exec 3<work/locked%1$s 4<work/in-use%1$s/stdout; flock 3".formatted(held));
    rig.bind(rig.path("work/exported" + held + "/d0"), "export");

    Swept swept =
        Swept.of(rig, root().olderThan(Duration.ofDays(7)).liveCommand("echo live" + held));

    for (String suffix : suffixes) {
      assertThat(swept.verdict("work/done" + suffix)).isEqualTo("removed");
      for (String reason : reasons) {
        assertThat(swept.verdict("work/" + reason + suffix)).isEqualTo("kept/" + reason);
        assertThat(rig.path("work/" + reason + suffix + "/d0/f0")).exists();
      }
    }
  }

  @Test
  void aCompanionWithoutItsMainDirectoryIsJudgedAlone() throws Exception {
    make(MONTH, "gone@tmp");
    make(Duration.ZERO, "gone@2");

    Swept.of(rig, root().olderThan(Duration.ofDays(7)));

    assertThat(rig.names("work")).containsExactly("gone@2");
  }

  @Test
  void aMatchThatChoosesTheMainDirectoryChoosesItsCompanions() throws Exception {
    make(MONTH, "job1", "job1@tmp", "other@tmp");

    Swept.of(rig, root().olderThan(Duration.ZERO).match(List.of("job?")));

    assertThat(rig.names("work")).containsExactly("other@tmp");
  }

  @Test
  void aGroupCountsOnceAgainstMaxRemovals() throws Exception {
    make(MONTH, "a", "a@tmp");
    make(MONTH.minusDays(1), "b", "b@tmp");

    Swept swept = Swept.of(rig, root().olderThan(Duration.ZERO).maxRemovals(1L));

    assertThat(rig.names("work")).containsExactly("b", "b@tmp");
    assertThat(swept.verdict("work/b@tmp")).isEqualTo("kept/limit");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aBudgetTakesWholeGroupsByTheirNewestChange(boolean dryRun) throws Exception {
    make(MONTH, "a", "b", "b@tmp");
    make(Duration.ofDays(1), "a@tmp");

    Swept swept =
        Swept.of(rig, root().maxCount(1L).options(Options.builder().dryRun(dryRun).build()));

    assertThat(Stream.of("a", "a@tmp").map(name -> swept.verdict("work/" + name)))
        .containsOnly("kept/young");
    assertThat(Stream.of("b", "b@tmp").map(name -> swept.verdict("work/" + name)))
        .containsOnly(dryRun ? "would-remove" : "removed");
  }

  @Test
  void directoriesOfOneGroupThatAreNamedTogetherDoNotKeepEachOther() throws Exception {
    List<Path> paths = new ArrayList<>();
    for (int i = 0; i < 20; i++) {
      paths.add(rig.sandbox("work/job" + i));
      paths.add(rig.sandbox("work/job" + i + "@tmp"));
    }
    rig.bind(rig.path("work/job0@tmp"), "work/job0/tmp");

    try (GcService service = Swept.service(rig).root(root().build()).build()) {
      service.collect(paths.toArray(Path[]::new));
    }

    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aMainDirectoryThatIsBoundInItsCompanionGoesAndStaysWithIt(boolean dryRun) throws Exception {
    for (String job : List.of("done", "busy", "lent")) {
      rig.dir("work/" + job + "@tmp/main");
      make(MONTH, job, job + "@tmp", job + "@2");
      rig.bind(rig.path("work/" + job), "work/" + job + "@tmp/main");
    }
    rig.holder("cd work/busy@tmp/main");
    rig.bind(rig.path("work/lent@tmp/d0"), "export");

    Swept swept =
        Swept.of(
            rig, root().olderThan(Duration.ZERO).options(Options.builder().dryRun(dryRun).build()));

    for (String suffix : List.of("", "@tmp", "@2")) {
      assertThat(swept.verdict("work/done" + suffix))
          .isEqualTo(dryRun ? "would-remove" : "removed");
      assertThat(swept.verdict("work/busy" + suffix)).isEqualTo("kept/in-use");
      assertThat(swept.verdict("work/lent" + suffix)).isEqualTo("kept/exported");
    }
    assertThat(rig.path("work/busy@tmp/main/d0/f0")).exists();
    assertThat(rig.path("work/lent@tmp/main/d0/f0")).exists();
  }

  @ParameterizedTest(name = "with tangled mounts: {0}")
  @ValueSource(booleans = {false, true})
  void aJobThatStartsWhileTheMainDirectoryIsEmptiedKeepsItsCompanions(boolean isTangled)
      throws Exception {
    rig.age(rig.sandbox("work/job", 300), MONTH);
    if (isTangled) {
      rig.tmpfs("shared", "");
      rig.sh("mount --make-shared shared; for i in 1 2; do mount --bind shared work/job/d0; done");
    }
    make(MONTH, "job@tmp");
    Progress startsJob =
        (done, total, entries) -> {
          if (entries > 1 && Files.notExists(rig.path("work/job"))) {
            assertThatCode(() -> rig.sh("cd work; mkdir -p job job@tmp; touch job@tmp/new"))
                .doesNotThrowAnyException();
          }
        };
    Options slowly = Options.builder().rate(300).progress(startsJob).build();

    try (GcService service = Swept.service(rig).options(slowly).build()) {
      Root root = root().olderThan(Duration.ofDays(7)).trustMtime(true).options(slowly).build();
      assertThat(new Swept(rig, service.sweep(root)).verdict("work/job@tmp")).isEqualTo("removed");
    }

    assertThat(rig.names("work")).containsExactly("job", "job@tmp");
    assertThat(rig.names("work/job@tmp")).containsExactly("new");
  }

  /** Overlayfs renames no directory of a lower layer. */
  @ParameterizedTest(name = "a job starts: {0}")
  @ValueSource(booleans = {false, true})
  void aCompanionThatCannotBeRenamedIsJudgedAgainAfterTheMainDirectory(boolean jobStarts)
      throws Exception {
    rig.age(rig.sandbox("lower/job", 300), MONTH);
    rig.age(rig.sandbox("lower/job@tmp"), MONTH);
    rig.tmpfs("layer", "");
    rig.sh(
        "mkdir -p work layer/up layer/wk; mount -t overlay none work -o lowerdir=$PWD/lower,"
            + "upperdir=$PWD/layer/up,workdir=$PWD/layer/wk,redirect_dir=nofollow");
    Progress startsJob =
        (done, total, entries) -> {
          if (jobStarts && entries > 1 && Files.exists(rig.path("work/job"))) {
            assertThatCode(() -> rig.file("work/job@tmp/new", "")).doesNotThrowAnyException();
          }
        };
    Options slowly = Options.builder().rate(300).progress(startsJob).build();

    try (GcService service = Swept.service(rig).options(slowly).build()) {
      Root root = root().olderThan(Duration.ofDays(7)).trustMtime(true).options(slowly).build();
      assertThat(new Swept(rig, service.sweep(root)).verdict("work/job")).isEqualTo("removed");
    }

    assertThat(rig.names("work")).isEqualTo(jobStarts ? List.of("job@tmp") : List.of());
  }

  @ParameterizedTest
  @ValueSource(strings = {"job", "job@tmp"})
  void anImmutableDirectoryKeepsItsGroupWholeAndFailsEachTime(String name) throws Exception {
    make(MONTH, "job", "job@tmp");
    rig.sh("chattr +i work/" + name);

    try (GcService service = Swept.service(rig).build()) {
      Root root = root().olderThan(Duration.ofDays(7)).trustMtime(true).build();
      assertThat(service.sweep(root).report().count(Outcome.FAILED)).isEqualTo(2);
      assertThat(service.sweep(root).report().count(Outcome.FAILED)).isEqualTo(2);
    }

    assertThat(rig.names("work")).containsExactly("job", "job@tmp");
    assertThat(rig.path("work/job/d0/f0")).exists();
    assertThat(rig.path("work/job@tmp/d0/f0")).exists();
  }

  @Test
  void aPlanWithoutACompanionSparesItsMainDirectoryToo() throws Exception {
    make(MONTH, "job", "job@tmp");
    List<Root> roots = List.of(root().olderThan(Duration.ofDays(7)).trustMtime(true).build());

    try (GcService service = Swept.service(rig).build()) {
      Plan plan = service.toPlan(service.plan(roots));
      assertThat(plan.trees()).hasSize(2);
      service.apply(new Plan(plan.machine(), plan.trees().subList(0, 1)), roots);
    }

    assertThat(rig.names("work")).containsExactly("job", "job@tmp");
  }

  @ParameterizedTest
  @ValueSource(strings = {"--max-size=100K", "--keep-newest=1 --older-than=1d"})
  void anotherUsersCompanionCostsAnOwnerNothing(String policy) throws Exception {
    Needs.realRoot();
    make(MONTH, "old");
    make(Duration.ofDays(20), "new");
    rig.file("work/old@tmp/large", "x".repeat(200_000));
    rig.sh("chown -R 2001 work/old work/new; chown -R 2002 work/old@tmp");
    String flags = "sweep work --trust-mtime --companion=@tmp --group-by=owner " + policy;

    rig.gc((Object[]) flags.split(" ", -1)).exits(0);

    assertThat(rig.names("work")).contains("new", "old", "old@tmp");
  }
}
