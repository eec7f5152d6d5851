package sandboxgc.it.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import sandboxgc.BytePath;

/** A way to run {@code rm --json}, and the claims that tests make about it. Immutable. */
public final class Rm {
  private static final String TRACE = "calls";

  private final Rig rig;
  private final List<String> prefix;
  private final List<String> flags;

  public Rm(Rig rig) {
    this(rig, List.of(), List.of());
  }

  private Rm(Rig rig, List<String> prefix, List<String> flags) {
    this.rig = rig;
    this.prefix = prefix;
    this.flags = flags;
  }

  public Rm with(String... more) {
    return new Rm(rig, prefix, Stream.concat(flags.stream(), Stream.of(more)).toList());
  }

  /** Runs under a program that takes a command as its last arguments. */
  public Rm under(String... wrapper) {
    return new Rm(rig, Stream.concat(prefix.stream(), Stream.of(wrapper)).toList(), flags);
  }

  public Rm asNobody() throws IOException {
    Needs.realRoot();
    return under("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups");
  }

  /** Runs in a chroot on a plain directory, after a script has run there. */
  public Rm inChroot(String script) throws IOException {
    Needs.program("chroot");
    String enter =
        """
        cd jail
        for top in /*/; do mkdir ".$top"; mount --rbind "$top" ".$top"; done
        %s
        PATH=$PATH:/usr/sbin exec chroot . "$@"
        """;
    rig.dir("jail");
    return under("unshare", "-m", "sh", "-ec", enter.formatted(script), "sh");
  }

  /** Records these system calls for {@link #calls}. */
  public Rm tracing(String calls) {
    Needs.program("strace");
    return under("strace", "-f", "-qq", "--seccomp-bpf", "-o", TRACE, "-e", "trace=" + calls);
  }

  /** Tampers with system calls. The fault is in strace's words, such as "error=EIO:when=2". */
  public Rm injecting(String calls, String fault) {
    return tracing(calls).under("-e", "inject=" + calls + ":" + fault);
  }

  /** Returns the traced calls of the last run that mention this text. */
  public List<String> calls(String text) throws IOException {
    return Files.readAllLines(rig.path(TRACE), ISO_8859_1).stream()
        // strace prints "???(" for a thread that the process's exit ends before it makes a call.
        .filter(call -> call.contains(text) && !call.contains("???("))
        .toList();
  }

  public Process start(String... paths) throws Exception {
    return rig.start(command(paths));
  }

  public Run run(String... paths) throws Exception {
    return rig.run(command(paths));
  }

  private List<String> command(String... paths) throws Exception {
    return Stream.of(prefix, rig.command("rm", "--json"), flags, List.of(paths))
        .flatMap(List::stream)
        .toList();
  }

  /** Claims that the paths are reported as removed, and are gone with their mounts and trash. */
  public Run removes(String... paths) throws Exception {
    Run run = run(paths).exits(0);
    for (String name : paths) {
      Path path = rig.path(name);
      assertThat(run.verdict(path)).isEqualTo("removed");
      assertThat(Files.exists(path, LinkOption.NOFOLLOW_LINKS)).as("%s is left", name).isFalse();
      if (Files.exists(path.getParent())) {
        assertThat(trash(path.getParent().toString())).isEmpty();
      }
    }
    return run;
  }

  /** Claims that a tree is kept for this reason, and that no file in it and no mount changes. */
  public Map<String, Object> keeps(String path, String reason) throws Exception {
    return spares(path, "kept/" + reason);
  }

  /** Like {@link #keeps}, for any verdict. */
  public Map<String, Object> spares(String path, String verdict) throws Exception {
    Map<Path, String> files = Rig.snapshot(rig.path(path));
    List<BytePath> mounts = Kernel.mountPoints();
    Map<String, Object> row = leaves(path, verdict);
    assertThat(Rig.snapshot(rig.path(path))).isEqualTo(files);
    assertThat(Kernel.mountPoints()).isEqualTo(mounts);
    return row;
  }

  /** Claims that the run fails with this verdict, and returns the row. */
  public Map<String, Object> leaves(String path, String verdict) throws Exception {
    Run run = run(path).exits(1);
    assertThat(run.verdict(rig.path(path))).as(run.out()).isEqualTo(verdict);
    return run.row("sandboxes", rig.path(path));
  }

  /** Returns the names of the trash in a directory. */
  public List<String> trash(String directory) throws IOException {
    return rig.names(directory).stream().filter(name -> name.startsWith(".gc-trash-")).toList();
  }

  /** Waits until a running removal has renamed its tree, and returns the new path. */
  public String awaitTrash(String directory) throws Exception {
    Rig.until(() -> !trash(directory).isEmpty());
    return directory + "/" + trash(directory).get(0);
  }
}
