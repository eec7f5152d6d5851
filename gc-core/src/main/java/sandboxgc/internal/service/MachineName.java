package sandboxgc.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import sandboxgc.BytePath;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;

/**
 * What a saved plan knows a machine by: its host name, and a hash of its machine id, since the id
 * itself is confidential.
 */
final class MachineName {
  private static final int MOST_BYTES = 4096;

  private MachineName() {}

  static String of(HostFiles files) {
    return read(files, "/proc/sys/kernel/hostname")
        + "/"
        + HexFormat.of().toHexDigits(Trash.hash(BytePath.of(read(files, "/etc/machine-id"))));
  }

  /** A container often has no machine id. */
  private static String read(HostFiles files, String path) {
    try {
      return new String(files.read(BytePath.of(path), MOST_BYTES), UTF_8).strip();
    } catch (SystemException missing) {
      return "";
    }
  }
}
