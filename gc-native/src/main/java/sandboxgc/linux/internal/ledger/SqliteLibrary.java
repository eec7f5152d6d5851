package sandboxgc.linux.internal.ledger;

import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import org.sqlite.jdbc4.JDBC4Connection;
import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** SQLite's native library: where it is loaded from, and that no copy of it stays behind. */
final class SqliteLibrary {
  private static final int MOST_MAPS_BYTES = 64 << 20;

  private static boolean loaded;

  private SqliteLibrary() {}

  /**
   * The launcher ships the library unpacked, because the driver would otherwise need room in /tmp.
   */
  static synchronized Connection connect(String address, Properties settings) throws SQLException {
    String natives = System.getProperty("sandboxgc.sqlite.natives");
    if (natives != null) {
      System.setProperty(
          "org.sqlite.lib.path",
          natives + (System.getProperty("os.arch").equals("aarch64") ? "/aarch64" : "/x86_64"));
    }
    // Not through DriverManager, which is global state.
    Connection connection = new JDBC4Connection("jdbc:sqlite:" + address, address, settings);
    if (!loaded && natives == null) {
      unlinkOwnCopy();
    }
    loaded = true;
    return connection;
  }

  /**
   * The driver unpacks a copy under a random name, beside a .lck file, and deletes them only at an
   * orderly exit. Once the copy is mapped, it needs no name. JNA deletes its own copy.
   */
  private static void unlinkOwnCopy() {
    try {
      String maps =
          new String(
              Descriptor.read(BytePath.of("/proc/self/maps"), MOST_MAPS_BYTES),
              StandardCharsets.ISO_8859_1);
      maps.lines()
          .filter(line -> line.endsWith("-libsqlitejdbc.so") && line.contains("/sqlite-"))
          .map(line -> line.substring(line.indexOf('/')))
          .distinct()
          .filter(copy -> unlink(copy + ".lck"))
          .forEach(SqliteLibrary::unlink);
    } catch (SystemException unreadable) {
      // Then the driver deletes it at the exit.
    }
  }

  private static boolean unlink(String path) {
    BytePath bytes = BytePath.of(path.getBytes(StandardCharsets.ISO_8859_1));
    return Call.UNLINKAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(bytes), 0) == 0;
  }
}
