package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** The report tells the truth, and bad input touches nothing. */
class ReportTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @Test
  void aDryRunPlansWhatTheRealRunDoesAndChangesNothing() throws Exception {
    rig.sandbox("work/a");
    rig.bind(rig.volume("v"), "work/a/x/y");
    rig.bind(rig.volume("w"), "work/a/x");
    rig.holder("cd " + rig.sandbox("work/live"));
    Run dry =
        rm.tracing("umount2,mount,unlinkat,renameat2,fchmodat")
            .with("--dry-run")
            .run("work/a", "work/live")
            .exits(1);
    assertThat(rm.calls("(")).allMatch(call -> call.contains("SIG"));
    assertThat(dry.verdict(rig.path("work/a"))).isEqualTo("would-remove");
    assertThat(dry.verdict(rig.path("work/live"))).isEqualTo("kept/in-use");
    assertThat(dry.json("totals", "entries")).isNull();
    assertThat(rm.removes("work/a").rows("unmounts"))
        .extracting("mount_id")
        .isEqualTo(dry.rows("unmounts").stream().map(row -> row.get("mount_id")).toList());
  }

  @Test
  void aMissingPathIsAbsent() throws Exception {
    rig.file("work/file", "");
    assertThat(rm.run("work/a", "work/no/a", "work/file/a").exits(0).rows("sandboxes"))
        .extracting("outcome")
        .containsExactly("absent", "absent", "absent");
  }

  @Test
  void reportedBytesAreThoseFreedOrNullIfNotCounted() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rig.sandbox("work/b");
    rig.sh(
        "cd work/a; head -c 1M /dev/zero | tee twice >shared; ln twice again; ln shared ../kept; truncate -s 1G sparse");
    assertThat(rm.with("--bytes", "--dry-run").run("work/a").json("totals", "bytes"))
        .isEqualTo(1L << 20);
    assertThat(rm.with("--bytes").removes("work/a").json("totals", "bytes")).isEqualTo(1L << 20);
    assertThat(rm.removes("work/b").json("totals", "bytes")).isNull();
  }

  @Test
  void anErrorNamesTheFileAndIsNeverCalledRemoved() throws Exception {
    rig.sandbox("work/a");
    assertThat(rm.injecting("unlinkat", "error=EIO").leaves("work/a", "failed/io").get("detail"))
        .asString()
        .contains("stdout");
  }

  @Test
  void quietPrintsOnlyWhatStays() throws Exception {
    rig.sandbox("work/a");
    assertThat(rig.gc("rm", "--quiet", "work/a")).isEqualTo(new Run(0, "", ""));
    rig.holder("cd " + rig.sandbox("work/b"));
    assertThat(rig.gc("rm", "--quiet", "work/b").exits(1).out()).contains("in-use");
    rig.file("work/c/.gc-keep", "");
    assertThat(rig.gc("rm", "--quiet", "work/c").exits(1).out()).contains("pinned", "work/c");
  }

  @Test
  void eachUnmountAndRemovalIsLogged() throws Exception {
    Path data = rig.bind(rig.volume("v"), "work/a/data");
    assertThat(rm.with("--verbose").removes("work/a").err())
        .contains(data + ": unmounted", "removed " + rig.path("work/a"));
  }

  @Test
  void progressIsShownOnATerminalAlone() throws Exception {
    Needs.program("script");
    rig.sandbox("work/a", 100);
    rig.sandbox("work/b", 100);
    assertThat(rm.with("--rate", "100").removes("work/a").err()).isEmpty();
    rig.environment.put("TERM", "xterm");
    assertThat(
            rig.sh("script -qec '" + Installation.launcher() + " rm --rate 50 work/b' /dev/null"))
        .containsPattern("\r[^\n]*entries removed, [0-9]+/s");
  }

  @Test
  void protectedPathsAreRefused() throws Exception {
    rig.sh("ln -s /usr link");
    List<String> paths =
        List.of(
            "/",
            "/tmp",
            "/etc/",
            "/usr/share/doc",
            "/var/lib",
            "/root",
            "/proc/1",
            "/sys/kernel",
            "link/share");
    assertThat(rm.with("--dry-run").run(paths.toArray(String[]::new)).exits(2).err().lines())
        .hasSameSizeAs(paths);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        ".",
        "work/a/..",
        "--threads=0",
        "--timeout=5",
        "--rate=0",
        "--from=missing",
        "--from=work"
      })
  void nothingIsTouchedIfOneArgumentIsBad(String argument) throws Exception {
    rig.guard(rig.sandbox("work/a"));
    assertThat(rm.run("work/a", argument).exits(2).err()).isNotEmpty();
  }

  @Test
  void aBadLineInAListIsNamed() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    rig.file("list", "work/a\n\nwork/.\n");
    assertThat(rm.with("--from", "list").run().exits(2).err()).contains("list:3:");
  }

  @Test
  void mountsListsHiddenMountsAndRefusesAMalformedTable() throws Exception {
    rig.tmpfs("work/x/y", "");
    rig.tmpfs("work/x", "");
    assertThat(rig.gc("mounts", "--json", "work").exits(0).rows("mounts")).hasSize(2);
    rig.file("saved", "\uFEFF7 1 0:1 / /w/a rw - tmpfs none rw\r\n");
    assertThat(rig.gc("mounts", "--json", "--mountinfo", "saved", "/w").exits(0).rows("mounts"))
        .hasSize(1);
    rig.file("table", "1 1 0:1 / / rw - tmpfs none rw\n2 1 0:2 /\n");
    assertThat(rig.gc("mounts", "--mountinfo", "table").exits(2).err()).contains("table:2:");
    rig.file("table", "1 1 0:1 / / rw - tmpfs none rw\r2 1 0:2 / /a rw - tmpfs none rw\r");
    assertThat(rig.gc("mounts", "--mountinfo", "table").exits(2).err()).contains("CR alone");
  }
}
