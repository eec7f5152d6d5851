package sandboxgc.cli.internal.job;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Lease;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.host.Links;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.mount.NewSandbox;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Invocation;

/**
 * Prepares a leased sandbox, and tells the waiting shell how to start the job in it. The script
 * sets variables and defines one function. All text in it is quoted, one char to a byte.
 *
 * @param shell its pid
 * @param hasOwnParent whether the job's cgroup may lie outside the caller's
 * @param words how many of the last arguments are the job's command
 */
public record JobScript(
    long shell,
    List<Bind> binds,
    @Nullable JobUser user,
    @Nullable BytePath report,
    boolean hasOwnParent,
    int words) {
  private static final BytePath TO_THE_SHELL = BytePath.of("/proc/self/fd/9");

  /**
   * Refuses a link that another user owns on the way to the root, a volume or the report. An
   * earlier job may have made it, to get at what its user cannot reach.
   */
  public void refuseOthersLinks(BytePath root, Session session) {
    if (user == null) {
      return;
    }
    List<BytePath> paths = new ArrayList<>(List.of(root));
    binds.forEach(bind -> paths.add(bind.source()));
    if (report != null) {
      paths.add(report.parent());
    }
    try {
      for (BytePath path : paths) {
        BytePath link =
            Links.ofOtherUsers(path, session.host(), any -> true).keySet().stream()
                .findFirst()
                .orElse(null);
        if (link != null) {
          throw new RefusedException(
              link + " is another user's link, which --user does not follow");
        }
      }
    } catch (SystemException failure) {
      throw new RefusedException(failure.getMessage(), failure);
    }
  }

  /** Throws {@link RefusedException} if the job cannot start. */
  public void prepare(Lease lease, Session session) {
    try (NewSandbox sandbox =
            new NewSandbox(
                lease.path(), user == null ? -1 : user.user(), user == null ? -1 : user.group());
        Descriptor pipe = Descriptor.open(TO_THE_SHELL, Flags.O_WRONLY)) {
      if (report != null && liesIn(report, lease.path())) {
        throw new RefusedException("--report must lie outside the sandbox");
      }
      for (Bind bind : binds) {
        sandbox.bind(bind.source(), bind.target());
      }
      JobMounts mounts = JobMounts.of(session.host(), lease.path(), binds);
      sandbox.handOver();
      pipe.write(script(lease, mounts).getBytes(ISO_8859_1));
    } catch (SystemException failure) {
      throw new RefusedException(failure.getMessage(), failure);
    }
  }

  /**
   * A link or a bind may lead there too. The sandbox is still empty, so its top is the only place.
   */
  private static boolean liesIn(BytePath file, BytePath sandbox) throws SystemException {
    if (file.startsWith(sandbox)) {
      return true;
    }
    try (Descriptor parent = Descriptor.open(file.parent(), Flags.O_PATH);
        Descriptor top = Descriptor.open(sandbox, Flags.O_PATH)) {
      return parent.status().isSameFile(top.status());
    }
  }

  private String script(Lease lease, JobMounts mounts) {
    return String.join(
        "\n",
        "key=" + quoted(lease.key()),
        "sandbox=" + quoted(raw(lease.path())),
        "cgroup=" + quoted(raw(lease.cgroup())),
        "apart=" + (hasOwnParent ? "1" : ""),
        "mounts=" + quoted(mounts.text()),
        "report=" + quoted(raw(report)),
        "user=" + (user == null ? "" : user),
        "words=" + words,
        environment(lease.path()));
  }

  /**
   * A shell drops variables with odd names, and overwrites others. So the job gets those that the
   * shell started with, through {@code env -S}, which keeps their values off any command line.
   */
  private String environment(BytePath sandbox) {
    Map<String, BytePath> all = new TreeMap<>(Invocation.environmentOf(String.valueOf(shell)));
    all.putAll(user == null ? Map.of() : user.variables());
    all.put("SANDBOX_PATH", sandbox);
    all.put("PWD", sandbox);
    StringBuilder values = new StringBuilder("export_values() { export");
    StringBuilder names = new StringBuilder("--");
    int index = 0;
    for (Map.Entry<String, BytePath> variable : all.entrySet()) {
      String carrier = "value_" + index++;
      values.append(' ').append(carrier).append('=').append(quoted(raw(variable.getValue())));
      String name = variable.getKey().replace("\\", "\\\\").replace("'", "\\'");
      names.append(" '").append(name).append("'=${").append(carrier).append('}');
    }
    return values + "; }\nvariables=" + quoted(names.toString());
  }

  private static String raw(@Nullable BytePath text) {
    return text == null ? "" : new String(text.bytes(), ISO_8859_1);
  }

  private static String quoted(String text) {
    return "'" + text.replace("'", "'\\''") + "'";
  }
}
