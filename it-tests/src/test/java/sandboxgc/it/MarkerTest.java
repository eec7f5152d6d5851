package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** Where a pin and a pause count, and against whom. */
class MarkerTest {
  @RegisterExtension final Rig rig = Rig.warm();

  private void mark(String... markers) throws Exception {
    for (String marker : markers) {
      rig.file("work/" + marker, "");
    }
    rig.age(rig.path("work"), ofDays(30));
  }

  @Test
  void eitherMarkerKeepsATreeFromASweepInItsTopTwoLevels() throws Exception {
    mark("a/.gc-keep", "b/x/.gc-keep", "c/.gc-pause", "d/x/.gc-pause", "deep/x/y/.gc-keep");
    rig.file("volume/.gc-keep", "");
    rig.bind(rig.guard(rig.path("volume")), "work/bound/data");
    mark();

    Run run = rig.gc("sweep", "--json", "work", "--older-than", "7d").exits(0);

    assertThat(rig.names("work")).containsExactly("a", "b", "c", "d");
    assertThat(run.verdict(rig.path("work/b"))).isEqualTo("kept/pinned");
    assertThat(run.verdict(rig.path("work/d"))).isEqualTo("kept/paused");
  }

  @Test
  void aMisspeltMarkerKeepsATreeAndAnotherNameDoesNot() throws Exception {
    mark("a/.GC-Keep", "b/x/.gc_keep", "c/.gckeep", "d/gc-keep", "e/.gc-keep.txt", "f/.gc-paused");
    mark("off/.gc-keep.off", "log/gc_pause.txt", "source/gc-pause/Main.java", "gc-keep/stdout");

    Run run = rig.gc("sweep", "--json", "work", "--older-than", "7d").exits(0);

    assertThat(rig.names("work")).containsExactly("a", "b", "c", "d", "e", "f");
    assertThat(run.verdict(rig.path("work/b"))).isEqualTo("kept/pinned");
    assertThat(run.verdict(rig.path("work/f"))).isEqualTo("kept/paused");
  }

  @Test
  void aMisspeltPinKeepsAgainstRmFromAbove() throws Exception {
    mark("team/.gc_keep", "team/jobs/a/stdout");

    Run run = rig.gc("rm", "--json", "work/team/jobs/a");

    assertThat(run.verdict(rig.path("work/team/jobs/a"))).isEqualTo("kept/pinned");
  }

  @Test
  void aMisspeltPauseInAStateDirectoryBehindALinkPausesTheNode() throws Exception {
    mark("a/stdout");
    rig.sh("mkdir -m 700 real; ln -s real link; touch real/.gc_pause");

    rig.gc("sweep", "work", "--older-than", "7d", "--state-dir", rig.path("link").toString());

    assertThat(rig.names("work")).containsExactly("a");
  }

  @Test
  void aMisspeltPinKeepsItsDirectoryFromAPurgeOfFiles() throws Exception {
    mark("a/x/y/.gc_keep", "a/x/y/kept", "a/x/old");

    rig.gc("sweep", "work", "--older-than", "7d", "--unit", "file").exits(0);

    assertThat(rig.names("work/a/x")).containsExactly("y");
    assertThat(rig.names("work/a/x/y")).containsExactly(".gc_keep", "kept");
  }

  @Test
  void aPinInOneOfManyDirectoriesIsFoundByWhicheverWorkerListsIt() throws Exception {
    rig.sh("mkdir -p work/a work/b; seq 3000 | sed 's,.*,work/a/&/x work/b/&/x,' | xargs mkdir -p");
    rig.file("work/a/1500/.gc-keep", "");
    rig.file("work/b/1500/x/.gc-keep", "");

    rig.gc("rm", "work/a", "work/b").exits(1);

    assertThat(rig.names("work")).containsExactly("a");
  }

  @Test
  void aPinInAMountThatOnlyAnotherPathShowsKeepsTheCompanionToo() throws Exception {
    rig.dir("work/job");
    rig.guard(rig.sandbox("work/job@tmp"));
    Path view = rig.bind(rig.path("work"), "view");
    rig.sh("mount --make-private view; mount -t tmpfs job work/job; touch work/job/.gc-keep");
    rig.gc("schedule", "view/job@tmp", "--in", "0s").exits(0);

    Run run = rig.gc("sweep", "--json", "view", "--older-than", "7d", "--companion", "@tmp");

    assertThat(run.verdict(view.resolve("job@tmp"))).isEqualTo("kept/pinned");
  }

  @Test
  void aPinAboveTheRootKeepsItsSandboxes() throws Exception {
    mark(".gc-keep", "team/jobs/a/stdout");

    Run run = rig.gc("sweep", "--json", "work/team/jobs", "--older-than", "7d");

    assertThat(run.verdict(rig.path("work/team/jobs/a"))).isEqualTo("kept/pinned");
  }

  @Test
  void aPinKeepsAgainstAForcedRmAndAPauseDoesNot() throws Exception {
    mark("a/.gc-keep", "b/x/.gc-keep", "c/.gc-keep", "c/x/y/file", "d/.gc-pause", "d/x/.gc-pause");

    Run run = rig.gc("rm", "--json", "--force", "work/a", "work/b", "work/c/x/y", "work/d");

    assertThat(rig.names("work")).containsExactly("a", "b", "c");
    assertThat(run.verdict(rig.path("work/c/x/y"))).isEqualTo("kept/pinned");
  }

  @Test
  void rootsMarkersBindAnotherUsersSweep() throws Exception {
    Needs.realRoot();
    mark("pinned/.gc-keep", "paused/.gc-pause", "strangers/.gc-keep");
    rig.sh("chown 65534 work work/*; chown 1500 work/strangers/.gc-keep");
    List<String> command =
        new ArrayList<>(List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"));
    command.addAll(rig.command("sweep", "work", "--older-than", "7d"));

    rig.finish(rig.start(command)).exits(0);

    assertThat(rig.names("work")).containsExactly("paused", "pinned");
  }

  @ParameterizedTest
  @CsvSource({"false, work", "true, work", "false, view"})
  void aPinInANamedDirectoryKeepsItThoughADirectoryFarAboveIsNamedToo(boolean isTmpfs, String way)
      throws Exception {
    rig.bind(rig.dir("work"), "view");
    if (isTmpfs) {
      rig.tmpfs("work/project", "");
    }
    rig.guard(rig.file("work/project/runs/1/.gc-keep", ""));
    Path inner = rig.path(way + "/project/runs/1");

    Run run = rig.gc("rm", "--json", "work/project", inner).exits(1);

    assertThat(run.verdict(inner)).isEqualTo("kept/pinned");
  }
}
