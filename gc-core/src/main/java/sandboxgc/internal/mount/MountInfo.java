package sandboxgc.internal.mount;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

/**
 * Parses {@code /proc/PID/mountinfo}. A row that cannot be parsed is an error: it may hide a mount.
 */
public final class MountInfo {
  /** The largest table that is read. */
  public static final int MOST_BYTES = 256 << 20;

  private static final String NFS_PORT = "2049";

  private final String file;
  // Thousands of rows repeat a few devices, types and options.
  private final Map<String, String> shared = new HashMap<>();
  private int lineNumber;
  private String line = "";
  private int at;

  MountInfo(String file) {
    this.file = file;
  }

  /**
   * Parses a whole table; {@code file} names it in errors.
   *
   * @throws RefusedException with the file and line of the first bad row
   */
  public static MountTable parse(byte[] table, String file) {
    MountInfo parser = new MountInfo(file);
    List<MountRow> rows = new ArrayList<>();
    int from = 0;
    while (from < table.length) {
      int to = from;
      while (to < table.length && table[to] != '\n') {
        to++;
      }
      if (parser.start(new String(table, from, to - from, ISO_8859_1))) {
        rows.add(parser.row());
      }
      from = to + 1;
    }
    return new MountTable(rows);
  }

  /** Parses a table that an editor or a transfer may have changed. */
  public static MountTable parseSaved(byte[] table, String file) {
    // A bare CR may be part of a name, but the kernel would have escaped the blanks after it.
    if (Pattern.compile("\\r[ \\t]*+\\d++[ \\t]++\\d++[ \\t]++\\d++:")
        .matcher(new String(table, ISO_8859_1))
        .find()) {
      throw new RefusedException(
          file + ": its lines end in CR alone; convert them with tr '\\r' '\\n'");
    }
    return parse(table, file);
  }

  /** Parses one line of the kernel's. */
  MountRow row(String text) {
    start(text);
    return row();
  }

  /** Returns false for the blank lines and comments that a saved table may have. */
  private boolean start(String text) {
    lineNumber++;
    line = text.substring(0, text.length() - (text.endsWith("\r") ? 1 : 0));
    at = 0;
    skipBlanks();
    return at < line.length() && line.charAt(at) != '#';
  }

  private MountRow row() {
    int id = number(field("mount id"), "mount id");
    int parentId = number(field("parent id"), "parent id");
    String device = device(field("device"));
    BytePath root = unescape(field("root"));
    BytePath target = unescape(field("mount point"));
    String options = field("mount options");
    int peerGroup = 0;
    int master = 0;
    int dominator = 0;
    for (String tag = field("'-' separator"); !tag.equals("-"); tag = field("'-' separator")) {
      int colon = tag.indexOf(':');
      switch (tag.substring(0, colon + 1)) {
        case "shared:" -> peerGroup = number(tag.substring(colon + 1), "peer group");
        case "master:" -> master = number(tag.substring(colon + 1), "master group");
        case "propagate_from:" -> dominator = number(tag.substring(colon + 1), "peer group");
        default -> {}
      }
    }
    String type = share(unescape(field("filesystem type")).text());
    // An empty source leaves two spaces in a row.
    BytePath sourceName = unescape(line.startsWith("  ", at) ? "" : field("source"));
    String superOptions = share(field("superblock options"));
    return new MountRow(
        id,
        parentId,
        device,
        type.equals("nfs") || type.equals("nfs4")
            ? onServer(sourceName, superOptions, new Location(device, root))
            : new Location(device, root),
        target,
        isReadOnly(options) || isReadOnly(superOptions),
        options.contains(",noatime"),
        peerGroup,
        master,
        dominator,
        type,
        sourceName,
        superOptions);
  }

  /**
   * NFS gives "/" as every mount's root, and the true directory as its source. One export can have
   * several superblocks, so the server stands for the device. A tunnel's port tells servers apart.
   */
  private Location onServer(BytePath sourceName, String options, Location otherwise) {
    String address = MountRow.option(options, "addr");
    int path = new String(sourceName.bytes(), ISO_8859_1).indexOf(":/");
    if (address == null || path < 0) {
      return otherwise;
    }
    BytePath directory = BytePath.ROOT;
    for (BytePath name :
        BytePath.of(sourceName.bytes(), path + 1, sourceName.length()).components()) {
      directory = directory.resolve(name);
    }
    String port = MountRow.option(options, "port");
    return new Location(
        share("nfs " + address + " " + (port == null || port.equals("0") ? NFS_PORT : port)),
        directory);
  }

  private static boolean isReadOnly(String options) {
    return options.equals("ro") || options.startsWith("ro,");
  }

  private String field(String name) {
    skipBlanks();
    int from = at;
    while (at < line.length() && !isBlank(line.charAt(at))) {
      at++;
    }
    if (at == from) {
      throw malformed("the row ends before its " + name);
    }
    return line.substring(from, at);
  }

  private void skipBlanks() {
    while (at < line.length() && isBlank(line.charAt(at))) {
      at++;
    }
  }

  private static boolean isBlank(char c) {
    return c == ' ' || c == '\t';
  }

  private String device(String text) {
    int colon = text.indexOf(':');
    if (colon < 0) {
      throw malformed("the device '" + unescape(text) + "' is not MAJOR:MINOR");
    }
    number(text.substring(0, colon), "major device number");
    number(text.substring(colon + 1), "minor device number");
    return share(text);
  }

  private int number(String text, String name) {
    try {
      int value = Integer.parseInt(text);
      if (value >= 0) {
        return value;
      }
    } catch (NumberFormatException notANumber) {
      // Reported below, like a negative one.
    }
    throw malformed("the " + name + " '" + unescape(text) + "' is not a number");
  }

  private String share(String text) {
    String known = shared.putIfAbsent(text, text);
    return known == null ? text : known;
  }

  private RefusedException malformed(String why) {
    return new RefusedException(file + ":" + lineNumber + ": malformed mount table: " + why);
  }

  /** Decodes each {@code \ooo} to one byte, once. */
  public static BytePath unescape(String field) {
    byte[] bytes = field.getBytes(ISO_8859_1);
    int length = 0;
    int from = 0;
    while (from < bytes.length) {
      if (bytes[from] == '\\'
          && from + 3 < bytes.length
          && isOctal(bytes[from + 1])
          && isOctal(bytes[from + 2])
          && isOctal(bytes[from + 3])) {
        bytes[length++] = (byte) Integer.parseInt(field, from + 1, from + 4, 8);
        from += 4;
      } else {
        bytes[length++] = bytes[from++];
      }
    }
    return BytePath.of(bytes, 0, length);
  }

  private static boolean isOctal(byte digit) {
    return digit >= '0' && digit <= '7';
  }
}
