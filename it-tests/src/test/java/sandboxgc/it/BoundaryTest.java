package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;

/** Deletion crosses no mount and follows no link. */
class BoundaryTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Rm rm = new Rm(rig);

  /** With an empty fault, no system call is made to fail. */
  private Rm withOpenat2(String fault) {
    return fault.isEmpty() ? rm : rm.injecting("openat2,statx", fault);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "error=ENOSYS", "error=EPERM"})
  void aMountThatAppearsMidwayStopsTheDeletion(String fault) throws Exception {
    Path volume = rig.volume("v");
    rig.sandbox("work/a", 1000);
    Process run = withOpenat2(fault).with("--rate", "100").start("work/a");
    String trash = rm.awaitTrash("work");
    for (String name : rig.names(trash)) {
      if (name.startsWith("d")) {
        rig.bind(volume, trash + "/" + name);
      }
    }

    assertThat(rig.finish(run).exits(1).verdict(rig.path("work/a")))
        .isEqualTo("failed/mount-appeared");
    withOpenat2(fault).removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "error=ENOSYS"})
  void aDirectorySwappedForALinkIsNotFollowed(String fault) throws Exception {
    Path volume = rig.volume("v");
    rig.sandbox("work/a", 400);
    Process run = withOpenat2(fault).with("--rate", "100", "--threads", "1").start("work/a");
    rig.sh(
        "cd %s; for d in d*; do mv $d ../../$d && ln -s %s $d || :; done"
            .formatted(rm.awaitTrash("work"), volume));
    rig.finish(run).exits(0);
  }

  @ParameterizedTest
  @CsvSource({"/results, 0, false", "'', 1, false", "'', 1, true"})
  void whatIsMovedOutOfTheTrashIsNotEmptied(String part, int code, boolean isNameTaken)
      throws Exception {
    rig.sh("mkdir -p work/a/results; cd work/a/results; seq 500 | xargs touch");
    Process run = rm.with("--rate", "20").start("work/a");
    String trash = rm.awaitTrash("work");
    Rig.until(() -> rig.names(trash + "/results").size() < 500);

    Files.move(rig.path(trash + part), rig.path("rescued"));
    if (isNameTaken) {
      rig.dir(trash);
    }
    long files = Long.parseLong(rig.sh("find rescued -type f | wc -l").strip());

    rig.finish(run).exits(code);
    // The unlink that was waiting for its turn still happens.
    assertThat(Long.parseLong(rig.sh("find rescued -type f | wc -l").strip()))
        .isBetween(files - 1, files);
  }

  @Test
  void aDeepDirectoryMovedOutsideDoesNotLeadTheWalkThere() throws Exception {
    rig.sandbox("work/a" + "/x".repeat(30), 200);
    rig.dir("outside");
    Process run = rm.with("--rate", "100", "--threads", "1").start("work/a");
    String trash = rm.awaitTrash("work");
    Rig.until(() -> !Files.exists(rig.path(trash + "/x".repeat(30) + "/stdout")));
    rig.guard(rig.file("outside/canary", "precious"));
    Files.move(rig.path(trash + "/x".repeat(5)), rig.path("outside/x"));
    rig.finish(run).exits(0);
    assertThat(rig.path("outside/x")).exists();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "error=ENOSYS", "error=EPERM"})
  void linksAndSpecialFilesAreUnlinkedAndNeverOpened(String fault) throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rig.sh(
        "cd work/a; ln -s ../../volumes/v to-dir; ln -s nowhere dangling; ln -s loop loop; ln ../../volumes/v/db/table hard; mkfifo fifo; mknod whiteout c 0 0");
    try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      server.bind(UnixDomainSocketAddress.of(rig.path("work/a/socket")));
    }

    withOpenat2(fault).with("--clear-immutable", "--bytes").removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/link", "work/link/", "work/link//"})
  void aDoomedLinkIsUnlinkedAndNotFollowed(String spelling) throws Exception {
    rig.guardMount(rig.bind(rig.volume("v"), "served"));
    Files.createSymbolicLink(rig.dir("work").resolve("link"), rig.path("served"));
    rm.removes(spelling);
  }

  @Test
  void dotDotIsResolvedAfterTheLinkBeforeIt() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    rig.sandbox("other/a");
    rig.sh("mkdir other/sub; ln -s ../other/sub work/link");
    assertThat(rm.run("work/link/../a").exits(0).verdict(rig.path("other/a"))).isEqualTo("removed");
    rm.run("work/missing/../a").exits(0);
  }

  @Test
  void aPathThroughAnotherNamespacesRootDoesNotRemoveTheLocalTree() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    Process other =
        rig.holder(
            "exec unshare -m sh -ec 'mount -n -t tmpfs none work; mkdir work/a; exec sleep 600'");
    rm.run("/proc/" + other.pid() + "/root" + rig.path("work/a")).exits(2);
  }
}
