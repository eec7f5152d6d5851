package sandboxgc.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** Sweeps from a configuration, with nobody watching: several roots, metrics and logs. */
class CronTest {
  @RegisterExtension final Rig rig = new Rig();

  private Path old(String name) throws IOException {
    return rig.age(rig.sandbox(name), ofDays(8));
  }

  /** An @ stands for the test's directory. */
  private Path configure(String top, String... roots) throws IOException {
    StringBuilder text = new StringBuilder(top + "\nolder-than = '7d'\n");
    for (String root : roots) {
      text.append("[[root]]\npath = '@/").append(root).append("'\n");
    }
    Path file = rig.file("gc.toml", text.toString().replace("@", rig.path("").toString()));
    rig.environment.put("SANDBOX_GC_CONFIG", file.toString());
    return Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));
  }

  private DatagramSocket configureLogs() throws IOException {
    DatagramSocket syslog = new DatagramSocket(0, InetAddress.getLoopbackAddress());
    rig.afterwards(syslog);
    syslog.setSoTimeout(60_000);
    Path xml =
        rig.file(
            "logback.xml", Files.readString(Installation.CHECKOUT.resolve("config/logback.xml")));
    Files.setPosixFilePermissions(xml, PosixFilePermissions.fromString("rw-r--r--"));
    rig.environment.put("SANDBOX_GC_LOG_DIR", rig.path("log").toString());
    rig.environment.put("SANDBOX_GC_SYSLOG_PORT", String.valueOf(syslog.getLocalPort()));
    configure("log-config = '@/logback.xml'", "work");
    return syslog;
  }

  private static String receive(DatagramSocket syslog) throws IOException {
    DatagramPacket packet = new DatagramPacket(new byte[4096], 4096);
    syslog.receive(packet);
    return new String(packet.getData(), 0, packet.getLength(), UTF_8);
  }

  @Test
  void aMissingAndAHungRootStopNoOther() throws Exception {
    rig.hungFuse("hung");
    old("work/a");
    configure("timeout = '2s'", "missing", "hung", "work");

    Run run = rig.gc("sweep", "--quiet").exits(1);

    assertThat(rig.names("work")).isEmpty();
    assertThat(run.err()).contains(rig.path("missing").toString(), rig.path("hung").toString());
  }

  @Test
  void eachRootHasItsOwnPolicy() throws Exception {
    old("work/a");
    rig.guard(old("trial/a"));
    rig.guard(old("slow/a"));
    configure(
        "[[root]]\npath = '@/slow'\nolder-than = '9d'\n[[root]]\npath = '@/trial'\nolder-than = '1d'\ndry-run = true\n[[root]]\npath = '@/work'");

    Run run = rig.gc("sweep", "--json").exits(0);

    assertThat(run.verdict(rig.path("slow/a"))).isEqualTo("kept/young");
    assertThat(run.verdict(rig.path("trial/a"))).isEqualTo("would-remove");
    assertThat(run.verdict(rig.path("work/a"))).isEqualTo("removed");
  }

  @Test
  void aConfigurationWithoutRootsSaysSoUnlessQuiet() throws Exception {
    configure("");

    assertThat(rig.gc("sweep").exits(0).out()).contains("No root is configured");
    assertThat(rig.gc("sweep", "--quiet")).isEqualTo(new Run(0, "", ""));
  }

  @Test
  void aFaultyOrUntrustedConfigurationRemovesNothing() throws Exception {
    rig.guard(old("work/a"));
    configure("exclde = ['a']", "work");
    assertThat(rig.gc("sweep").exits(2).err()).contains("gc.toml:1", "exclde");

    configure("", "work");
    rig.sh("chmod o+w gc.toml; mkfifo -m 666 pipe");
    assertThat(rig.gc("sweep").exits(2).err()).contains("other users can write");
    rig.holder("exec 3<>pipe");
    assertThat(rig.gc("sweep", "--config", "pipe").exits(2).err())
        .contains("other users can write");
  }

  @Test
  void quietRunsAreSilentAndTheirCountersAddUpEvenIfTheyOverlap() throws Exception {
    String root = "w\"ork";
    configure("metrics-file = '@/metrics/gc.prom'", root);
    rig.dir("metrics");
    rig.dir(root + "/a/data");
    old(root + "/a");
    rig.bind(rig.volume("v"), root + "/a/data");
    rig.sandbox(root + "/young");
    assertThat(rig.gc("sweep", "--quiet")).isEqualTo(new Run(0, "", ""));

    for (int i = 0; i < 20; i++) {
      old(root + "/job" + i);
    }
    Process other = rig.start(rig.command("sweep", "--quiet", "--rate", "100"));
    assertThat(rig.gc("sweep", "--quiet", "--rate", "100")).isEqualTo(new Run(0, "", ""));
    assertThat(rig.finish(other)).isEqualTo(new Run(0, "", ""));

    assertThat(rig.names("metrics")).containsExactly("gc.prom");
    assertThat(rig.path("metrics/gc.prom"))
        .content(UTF_8)
        .contains(
            "sandbox_gc_removals_total{outcome=\"removed\"} 21.0",
            "sandbox_gc_unmounts_total{result=\"unmounted\"} 1.0",
            "sandbox_gc_entries_removed_total 127.0",
            "sandbox_gc_disk_used_ratio{",
            "sandbox_gc_inodes_used_ratio{",
            "sandbox_gc_trash_left{",
            "sandbox_gc_sweep_duration_seconds{",
            "sandbox_gc_last_success_timestamp_seconds ");
    Needs.program("promtool");
    assertThat(rig.sh("promtool check metrics <metrics/gc.prom 2>&1")).isEmpty();
  }

  @Test
  void aFailedSweepIsNoSuccessInTheMetrics() throws Exception {
    configure("metrics-file = '@/gc.prom'", "missing");

    rig.gc("sweep").exits(1);
    rig.gc("sweep", rig.dir("other"), "--older-than", "7d").exits(0);

    assertThat(rig.path("gc.prom"))
        .content(UTF_8)
        .contains("sweep_succeeded{root=\"" + rig.path("missing") + "\"} 0")
        .doesNotContain("last_success");
  }

  @Test
  void theMetricsFileReplacesOnlyARegularFile() throws Exception {
    old("work/a");
    rig.sh("ln -s /dev/null gc.prom");
    configure("metrics-file = '@/gc.prom'", "work");

    assertThat(rig.gc("sweep").exits(0).err()).contains("not a regular file");
    assertThat(rig.path("gc.prom")).isSymbolicLink();
  }

  @Test
  void everyWorkerHasIdleIoPriority() throws Exception {
    Needs.program("ionice");
    rig.age(rig.sandbox("work/a", 500), ofDays(8));
    configure("idle-io = true\nrate = 5", "work");
    Process sweep = rig.start(rig.command("sweep"));
    Rig.until(() -> !rig.names("work").contains("a"));

    String priorities =
        rig.sh(
            "cd /proc/"
                + sweep.pid()
                + "/task; for t in $(grep -l ^sandbox-gc */comm); do ionice -p ${t%/*} || :; done");

    assertThat(priorities.lines()).isNotEmpty().containsOnly("idle");
  }

  @Test
  void aRemovalReachesTheAuditLogAndSyslog() throws Exception {
    DatagramSocket syslog = configureLogs();
    Path sandbox = old("work/a");

    rig.gc("status").exits(0);
    rig.environment.put("SUDO_USER", "alice");
    assertThat(rig.gc("sweep", "--quiet")).isEqualTo(new Run(0, "", ""));

    assertThat(rig.sh("cat log/audit.*.log").lines())
        .singleElement()
        .asString()
        .contains("Z INFO  removed " + sandbox, "entries; sweep by alice");
    assertThat(receive(syslog)).contains("sandbox-gc: removed " + sandbox);
  }

  @ParameterizedTest
  @ValueSource(strings = {"size=4k", "size=4k,nr_inodes=2"})
  void withTheLogsDiskFullTheSweepAndSyslogGoOn(String limits) throws Exception {
    DatagramSocket syslog = configureLogs();
    rig.tmpfs("log", limits);
    rig.file("log/fill", "x".repeat(4096));
    Path sandbox = old("work/a");

    Run run = rig.gc("sweep", "--json").exits(0);

    assertThat(run.verdict(sandbox)).isEqualTo("removed");
    assertThat(run.err()).contains("warning: " + rig.path("logback.xml"));
    Rig.until(() -> receive(syslog).contains("removed " + sandbox));
  }

  @Test
  void theRecordsOfManyPlacesThatAreNoLongerSweptAreRemoved() throws Exception {
    rig.gc("sweep", rig.dir("first"), "--older-than=7d").exits(0);
    rig.sh("cd state; touch -d '100 days ago' other $(seq -f last-sweep-old%g 1000)");
    rig.sh("touch -d '80 days ago' state/last-sweep-recent");

    rig.gc("sweep", rig.dir("second"), "--older-than=7d").exits(0);

    assertThat(rig.names("state"))
        .contains("other", "last-sweep-recent")
        .noneMatch(name -> name.startsWith("last-sweep-old"));
  }

  @Test
  void aSweepThatRemovesNothingStartsTheRecordWhichALinkToTheRootFinds() throws Exception {
    rig.sandbox("work/a");
    rig.sh("ln -s work link");
    rig.gc("sweep", "link", "--older-than=7d").exits(0);

    rig.gc("rm", "link/a").exits(0);

    assertThat(rig.gc("history", "link").exits(0).out()).contains("work/a");
  }
}
