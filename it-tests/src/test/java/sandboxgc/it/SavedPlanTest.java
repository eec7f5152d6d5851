package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.Plan;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.host.Trash;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

/** A plan that one run saves, and another applies. */
class SavedPlanTest {
  @RegisterExtension final Rig rig = Rig.warm();

  private Path old(String name) throws IOException {
    return rig.age(rig.sandbox("work/" + name), ofDays(30));
  }

  private Path configure(String keys) throws IOException {
    return rig.file("gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\n" + keys);
  }

  @Test
  void theAdvisedCommandHasTheSameConfigurationAndPins() throws Exception {
    Needs.program("script");
    old("job");
    Path config = configure("older-than = '7d'");
    String sweep =
        String.join(" ", rig.command("sweep", "--config", config, "--save-plan", "'a plan'"));

    assertThat(
            rig.run(List.of("script", "-qec", "stty cols 300; " + sweep, "/dev/null"))
                .exits(0)
                .out())
        .contains(
            "apply $'%s' --config %s --state-dir %s"
                .formatted(rig.path("a plan"), config, rig.path("state")));
  }

  @Test
  void whatChangedSinceThePlanStaysAlsoWhereThePolicyWouldNotSeeIt() throws Exception {
    for (String name : List.of("doomed", "linked", "pinned", "replaced", "used", "written")) {
      old(name);
    }
    Files.createLink(rig.path("work/linked/link"), rig.path("work/doomed/stdout"));
    rig.age(rig.path("work/linked"), ofDays(30));
    List<Root> roots =
        List.of(
            Root.at(rig.path("work"))
                .olderThan(ofDays(7))
                .trustMtime(true)
                .ageBy(Root.AgeBy.DIR)
                .maxRemovals(6L)
                .build());
    Plan plan;
    try (GcService service = Swept.service(rig).build()) {
      plan = service.toPlan(service.plan(roots));
    }
    rig.file("work/pinned/.gc-keep", "");
    rig.file("work/written/d0/f0", "new");
    rig.sh("mv work/replaced original; cp -a original work/replaced");
    rig.holder("cd work/used");
    old("unplanned");

    try (GcService service = Swept.service(rig).build()) {
      assertThatThrownBy(() -> service.apply(new Plan("other", plan.trees()), roots))
          .isInstanceOf(RefusedException.class)
          .hasMessageContaining("another machine");
      assertThat(service.apply(plan, roots).succeeded()).isTrue();
    }

    assertThat(rig.names("work"))
        .containsExactly("pinned", "replaced", "unplanned", "used", "written");
  }

  @Test
  void aSandboxWhoseEntryIsRemovedKeepsTheScheduledDirectoryAroundIt() throws Exception {
    for (String user : List.of("alice", "bob")) {
      old(user + "/old");
      rig.sandbox("work/" + user + "/young");
    }
    rig.gc("schedule", rig.path("work/alice"), rig.path("work/bob"), "--in", "0s");
    List<Root> roots =
        List.of(
            Root.at(rig.path("work"))
                .match(List.of("*/*"))
                .olderThan(ofDays(7))
                .trustMtime(true)
                .build());

    try (GcService service = Swept.service(rig).build()) {
      Plan whole = service.toPlan(service.plan(roots));
      BytePath spared = BytePath.of(rig.path("work/alice/young"));
      List<Plan.Tree> rest =
          whole.trees().stream().filter(tree -> !tree.path().equals(spared)).toList();
      assertThat(rest).hasSize(5);
      service.apply(new Plan(whole.machine(), rest), roots);
    }

    assertThat(rig.names("work")).containsExactly("alice");
    assertThat(rig.names("work/alice")).containsExactly("young");
  }

  @Test
  void aWriteToAnOwnTmpfsOrToASandboxThatIsAFileCountsAsAChange() throws Exception {
    for (String name : List.of("doomed", "written")) {
      rig.file("work/" + name + ".log", "old");
      rig.tmpfs("work/" + name + "/out", "");
      rig.file("work/" + name + "/out/result", "old");
    }
    rig.tmpfs("work/was-empty/out", "");
    rig.age(rig.path("work"), ofDays(30));
    List<Root> roots =
        List.of(
            Root.at(rig.path("work"))
                .unit(Root.Unit.ENTRY)
                .maxCount(0L)
                .minAge(Duration.ZERO)
                .build());

    try (GcService service = Swept.service(rig).build()) {
      Plan plan = service.toPlan(service.plan(roots));
      rig.file("work/written.log", "new");
      rig.file("work/was-empty/out/result", "new");
      rig.file("work/written/out/result", "new");
      service.apply(plan, roots);
    }

    assertThat(rig.names("work")).containsExactly("was-empty", "written", "written.log");
    assertThat(rig.path("work/written/out/result")).hasContent("new");
  }

  @Test
  void aTmpfsThatThePlanDoesNotMentionOrThatHasGoneIsNoChange() throws Exception {
    for (String out : List.of("older/out", "begun/first", "begun/second")) {
      rig.tmpfs("work/" + out, "");
      rig.file("work/" + out + "/result", "old");
    }
    List<Root> roots = List.of(Root.at(rig.path("work")).olderThan(Duration.ZERO).build());

    try (GcService service = Swept.service(rig).build()) {
      Plan plan = service.toPlan(service.plan(roots));
      rig.sh("umount work/begun/first");
      List<Plan.Tree> trees = plan.trees().stream().map(SavedPlanTest::withOlderIdentity).toList();
      service.apply(new Plan(plan.machine(), trees), roots);
    }

    assertThat(rig.names("work")).isEmpty();
  }

  /** Release 0.2.0 wrote nothing after the digest of the tree's own files. */
  private static Plan.Tree withOlderIdentity(Plan.Tree tree) {
    String older = tree.identity().replaceFirst("(#\\p{XDigit}+).*", "$1");
    return tree.path().name().text().equals("older")
        ? new Plan.Tree(tree.path(), older, tree.detail(), null)
        : tree;
  }

  @Test
  void applyingAgainFinishesWhatWasCutShortAndNoOtherTrash() throws Exception {
    old("renamed");
    old("unmounted");
    rig.tmpfs("work/unmounted", "");
    old("unmounted");
    rig.gc("sweep", "work", "--older-than=7d", "--save-plan=plan").exits(0);
    String unplanned = Trash.nameFor(BytePath.of("unplanned")).text();
    old(unplanned);
    rig.sh("mv work/renamed work/" + Trash.nameFor(BytePath.of("renamed")));
    rig.gc("unmount", "work/unmounted").exits(0);

    rig.gc("apply", "plan").exits(0);

    assertThat(rig.names("work")).containsExactly(unplanned);
  }

  @Test
  void aPlanCountsAFileWhoseLinksAllGo() throws Exception {
    for (String name : List.of("shared", "elsewhere")) {
      rig.file("work/a/" + name, "x".repeat(1 << 20));
    }
    rig.sh("cp -al work/a work/b; ln work/a/elsewhere outside");
    Root root = Root.at(rig.path("work")).olderThan(Duration.ZERO).build();

    try (GcService service = Swept.service(rig).build()) {
      assertThat(service.plan(root).report().results().stream().mapToLong(Result::bytes).sum())
          .isBetween(1L << 20, 3L << 19);
    }
  }

  @Test
  void thePlansFlagsHoldUntilTheConfigurationChangesItsMind() throws Exception {
    old("a");
    old("excluded");
    rig.sh("mkdir \"work/$(printf 'b\\377')\"; touch -d '30 days ago' work/b*");
    Path config = configure("older-than = '60d'");
    rig.gc("sweep", "--config", config, "--older-than=7d", "--save-plan=plan").exits(0);

    rig.gc("apply", "--config", configure("older-than = '90d'"), "plan").exits(0);
    assertThat(rig.names("work")).hasSize(3);

    rig.gc("apply", "--config", configure("older-than = '60d'\nexclude = 'excluded'"), "plan")
        .exits(0);
    assertThat(rig.names("work")).containsExactly("excluded");
  }

  @Test
  void aCommandRunsOnlyIfThePlanAndTodayAgreeOnIt() throws Exception {
    old("a");
    String flag = "--before-delete=touch " + rig.path("ran");
    rig.gc("sweep", "work", "--older-than=7d", flag, "--save-plan=plan").exits(0);

    assertThat(rig.gc("apply", "plan").exits(2).err()).contains("before-delete is 'touch");
    assertThat(
            rig.gc("apply", "plan", flag, "--config", configure("live-command = 'echo none'"))
                .exits(2)
                .err())
        .contains("live-command is not set in the plan");
    assertThat(rig.path("ran")).doesNotExist();

    rig.gc("apply", "plan", flag).exits(0);
    assertThat(rig.path("ran")).exists();
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aPlanThatIsDamagedOrOpenToOthersIsRefused() throws Exception {
    rig.guard(old("a"));
    String report =
        rig.gc("sweep", "work", "--older-than=7d", "--save-plan=plan", "--json").exits(0).out();
    String plan = Files.readString(rig.path("plan"));

    for (Map.Entry<String, String> bad :
        Map.of(
                plan.substring(0, plan.length() - 9),
                "is damaged",
                plan.replace("\"schema\" : 1", "\"schema\" : 2"),
                "schema",
                plan.replace("older-than", "newer-than"),
                "no setting 'newer-than'",
                report,
                "is not a plan")
            .entrySet()) {
      assertThat(rig.gc("apply", rig.file("bad", bad.getKey())).exits(2).err())
          .contains(bad.getValue());
    }
    rig.sh("chmod g+w plan");
    assertThat(rig.gc("apply", "plan").exits(2).err()).contains("other users can write it");
  }

  @Test
  void aPlanWithACommandIsPrivateAndIsNotTakenThroughAnotherUsersLink() throws Exception {
    Needs.realRoot();
    rig.guard(old("a"));
    rig.gc("sweep", "work", "--older-than=7d", "--before-delete=true", "--save-plan=plan").exits(0);
    rig.sh("ln -s plan link; chown -h 65534 link");

    assertThat(rig.sh("stat -c %a plan")).isEqualTo("600\n");
    assertThat(rig.gc("apply", "link", "--before-delete=true").exits(2).err())
        .contains("another user's link");
  }

  @Test
  void aPlansFlagsAlsoReplaceTheConfiguredRootsOwnSettings() throws Exception {
    old("a");
    Path config = configure("older-than = '7d'\ngrace = '1d'");
    rig.gc("sweep", "--config", config, "--grace=0s", "--save-plan=plan").exits(0);

    rig.gc("apply", "--config", config, "plan").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aTreeThatThePlanSetsAsideIsNotDeletedThoughTheDiskHasFilledSince() throws Exception {
    rig.tmpfs("work", "size=10m");
    old("a");
    List<Root> roots =
        List.of(
            Root.at(rig.path("work"))
                .olderThan(ofDays(7))
                .trustMtime(true)
                .grace(ofDays(1))
                .high(0.8)
                .low(0.5)
                .build());
    try (GcService service = Swept.service(rig).build()) {
      Plan plan = service.toPlan(service.plan(roots));
      rig.sh("fallocate -l 9M work/log");

      assertThat(service.apply(plan, roots).report().results())
          .extracting(Result::outcome)
          .containsExactly(Outcome.SET_ASIDE);
    }
  }
}
