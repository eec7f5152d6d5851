package sandboxgc.internal.keep;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;

/** One answer to the question what is live: names, paths from the root, and absolute paths. */
final class LiveList {
  private static final Pattern LINE_END = Pattern.compile("[\r\n]");
  private static final String BYTE_ORDER_MARK = "\u00ef\u00bb\u00bf";

  private final MountTable table;
  private final Set<String> lines;

  /** The places that the lines name as paths, and the directories above them. */
  private final Set<Location> places = new HashSet<>();

  /** Takes lines with a char for each byte. */
  LiveList(
      Set<String> lines, BytePath root, HostFiles files, MountTable table, Heartbeat heartbeat) {
    this.table = table;
    this.lines = lines;
    Resolver resolver = new Resolver(files);
    for (String line : lines) {
      heartbeat.beat();
      // A bare name needs no lookup, and most lists have nothing else.
      if (line.indexOf('/') >= 0) {
        BytePath written = resolver.absolute(root.resolve(BytePath.of(line.getBytes(ISO_8859_1))));
        addPlaces(resolver.resolveLocally(written, table, heartbeat));
      }
    }
  }

  private void addPlaces(BytePath path) {
    for (BytePath at = path; !at.equals(BytePath.ROOT); at = at.parent()) {
      places.add(table.locate(at));
    }
  }

  /** Returns the lines of a text, without the blanks around them and without the empty ones. */
  static Set<String> linesOf(byte[] text) {
    Set<String> lines = new HashSet<>();
    for (String line :
        LINE_END.split(new String(text, ISO_8859_1).replace(BYTE_ORDER_MARK, ""), -1)) {
      lines.add(line.strip());
    }
    lines.remove("");
    return lines;
  }

  /** Returns whether it has a sandbox, or a path in it. */
  boolean has(ManagedRoot root, BytePath sandbox) {
    BytePath relative = sandbox.relativeTo(root.path());
    return places.contains(table.locate(sandbox))
        || isPrinted(sandbox.name())
        || isPrinted(relative)
        || isPrinted(sandbox)
        || isPrinted(root.given().path().resolve(relative));
  }

  /** A name may itself have blanks at its ends, or line breaks. */
  private boolean isPrinted(BytePath path) {
    Set<String> parts = linesOf(path.bytes());
    return !parts.isEmpty() && lines.containsAll(parts);
  }
}
