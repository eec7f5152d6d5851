package sandboxgc.internal.host;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.List;
import sandboxgc.BytePath;

/** The local users. They are read from the file, since NSS may wait for a directory server. */
public final class PasswdFile {
  private static final int MOST_BYTES = 64 << 20;
  private static final int ID_FIELD = 2;
  private static final int HOME_FIELD = 5;

  /** One line of the file. */
  public record User(BytePath name, String id, BytePath home) {}

  private PasswdFile() {}

  /** Returns nobody if there is no such file for us, as in a minimal container. */
  public static List<User> read(HostFiles files) throws SystemException {
    List<User> users = new ArrayList<>();
    try {
      String lines = new String(files.read(BytePath.of("/etc/passwd"), MOST_BYTES), ISO_8859_1);
      for (String line : lines.split("\n", -1)) {
        String[] fields = line.split(":", -1);
        if (fields.length > HOME_FIELD) {
          users.add(new User(bytesOf(fields[0]), fields[ID_FIELD], bytesOf(fields[HOME_FIELD])));
        }
      }
      return users;
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || failure.errno().isDenied()) {
        return List.of();
      }
      throw failure;
    }
  }

  private static BytePath bytesOf(String field) {
    return BytePath.of(field.getBytes(ISO_8859_1));
  }
}
