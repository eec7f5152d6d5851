package sandboxgc.internal.ledger;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.PasswdFile;
import sandboxgc.internal.host.SystemException;

/**
 * Who asked for the work that a thread does. It is this process, except while the thread answers a
 * call on the socket.
 *
 * @param actor a user's name, or the number of a user who is not in /etc/passwd
 * @param command null in the library
 */
public record Caller(String actor, @Nullable String command) {
  private static final int LONGEST_COMMAND = 200;
  private static final String NO_LOGIN = "4294967295";
  private static final ThreadLocal<@Nullable Caller> OF_THREAD = new ThreadLocal<>();
  private static final Map<String, String> NAMES = new ConcurrentHashMap<>();
  private static volatile @Nullable String commandLine;

  /** Puts back the thread's earlier caller when it is closed. */
  public interface Scope extends AutoCloseable {
    @Override
    void close();
  }

  /** Takes this process's arguments, as printable text. */
  public static void setCommandLine(String line) {
    commandLine =
        line.codePointCount(0, line.length()) <= LONGEST_COMMAND
            ? line
            : line.substring(0, line.offsetByCodePoints(0, LONGEST_COMMAND)) + "...";
  }

  public static Caller ofPeer(Host host, int pid, int userId, String route) {
    return new Caller(userOf(host, Integer.toString(pid), userId), route + " from pid " + pid);
  }

  public static Caller current(Host host) {
    Caller caller = OF_THREAD.get();
    if (caller != null) {
      return caller;
    }
    BytePath sudo = host.variable("SUDO_USER");
    return new Caller(
        sudo != null && sudo.length() > 0 ? sudo.toString() : userOf(host, "self", host.userId()),
        commandLine);
  }

  /** Makes this the current thread's caller. */
  public Scope enter() {
    Caller earlier = OF_THREAD.get();
    OF_THREAD.set(this);
    return () -> OF_THREAD.set(earlier);
  }

  /** The login user stays the same through su and sudo. A service has none. */
  private static String userOf(Host host, String process, int userId) {
    String login;
    try {
      byte[] number = host.files().read(BytePath.of("/proc/" + process + "/loginuid"), 64);
      login = new String(number, ISO_8859_1).strip();
    } catch (SystemException endedOrWithoutAudit) {
      login = NO_LOGIN;
    }
    return NAMES.computeIfAbsent(
        login.equals(NO_LOGIN) ? Integer.toUnsignedString(userId) : login,
        id -> nameInPasswd(host, id));
  }

  private static String nameInPasswd(Host host, String id) {
    try {
      return PasswdFile.read(host.files()).stream()
          .filter(user -> user.id().equals(id))
          .map(user -> user.name().toString())
          .findFirst()
          .orElse(id);
    } catch (SystemException unreadable) {
      return id;
    }
  }
}
