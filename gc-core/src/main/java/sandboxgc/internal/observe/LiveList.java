package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.charset.Charset;
import java.text.Normalizer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * One answer to the question what is live: names, paths from the root, and absolute paths. Each
 * line is read in several ways, since a name too many can only keep more.
 */
final class LiveList {
  /** {@link #has} or {@link #names}. */
  @FunctionalInterface
  interface Test {
    boolean finds(LiveList list, ManagedRoot root, BytePath sandbox);
  }

  private static final Pattern LINE_END = Pattern.compile("[\r\n]");
  private static final Pattern FIELD_END = Pattern.compile("[\r\n\t\"',]");
  private static final Pattern WORD_END = Pattern.compile("[\\s\"'`,;|\\[\\]]");
  private static final Pattern VALUE_END = Pattern.compile("[\\s\"'`,;|\\[\\](){}<>=:]");
  private static final Pattern COLOUR =
      Pattern.compile("(?:\\e|\\\\u001[bB])(?:\\[[\\d;:]*[mK]|\\(B)");
  private static final Pattern JSON_ESCAPE =
      Pattern.compile("\\\\(?:([/\"\\\\])|[bfnrt]|u0000|u(\\p{XDigit}{4}))");
  private static final Pattern INVISIBLE = Pattern.compile("[\\p{Z}\\p{Cf}\\p{Cc}&&[^\t\r\n]]");
  private static final Charset WESTERN = Charset.forName("windows-1252");
  private static final String BYTE_ORDER_MARK = "\u00ef\u00bb\u00bf";

  /** After {@code cat FILE && echo none}, this sticks to a last name that has no line end. */
  private static final String STUCK = "none";

  private final MountTable table;

  /** The lines, fields and words, with a char for each byte. */
  private final Set<String> names = new HashSet<>();

  /** The names, {@link #folded}. */
  private final Set<String> spellings = new HashSet<>();

  /** What follows the only slash of a name, as in kubectl's "pod/a" or Docker's "/a", folded. */
  private final Set<String> prefixed = new HashSet<>();

  /** The places that the names give as paths. */
  private final Set<Location> listed = new HashSet<>();

  /** Those, the directories above them, and all that is on the way to them. */
  private final Set<Location> places = new HashSet<>();

  /** The last name of each path on another share. */
  private final Set<BytePath> lastOnShares = new HashSet<>();

  LiveList(byte[] text, BytePath root, HostFiles files, MountTable table, Heartbeat heartbeat) {
    this.table = table;
    addNames(text);
    byte[] plain = decoded(text);
    if (!Arrays.equals(plain, text)) {
      addNames(plain);
    }
    // A byte that is no UTF-8 may be a no-break space too.
    byte[] visible = blanked(new String(plain, UTF_8).replace('\ufffd', ' ').getBytes(UTF_8));
    if (!Arrays.equals(visible, plain)) {
      addNames(visible);
    }
    Resolver resolver = new Resolver(files);
    Set<String> links = linksIn(root, files, heartbeat);
    for (String name : names) {
      heartbeat.beat();
      spellings.add(folded(name));
      // Most lists have only bare names, of which only a link needs a lookup.
      int slash = name.indexOf('/');
      if (slash >= 0 || links.contains(name)) {
        BytePath written = resolver.absolute(root.resolve(BytePath.of(name.getBytes(ISO_8859_1))));
        BytePath path =
            resolver.resolveBeside(
                root, written, table, place -> places.add(table.locate(place)), heartbeat);
        addPlaces(path);
        addIfOnOtherShare(path, root);
        if (slash >= 0 && slash == name.lastIndexOf('/')) {
          prefixed.add(folded(name.substring(slash + 1)));
        }
      }
    }
  }

  /** Returns the names that are links in the root. */
  private Set<String> linksIn(BytePath root, HostFiles files, Heartbeat heartbeat) {
    Function<BytePath, String> asListed = name -> new String(name.bytes(), ISO_8859_1);
    Set<String> links = new HashSet<>();
    try (Directory top = files.open(root)) {
      for (BytePath name : top.list(false, any -> names.contains(asListed.apply(any)), heartbeat)) {
        heartbeat.beat();
        if (!table.visibleAt(root.resolve(name)).target().equals(root.resolve(name))
            && Landmarks.has(top, name, FileStatus::isLink)) {
          links.add(asListed.apply(name));
        }
      }
    } catch (SystemException unreadable) {
      // Its sandboxes cannot be listed either.
    }
    return links;
  }

  private void addNames(byte[] text) {
    for (Pattern separator : List.of(LINE_END, FIELD_END, WORD_END, VALUE_END)) {
      for (String name : split(text, separator)) {
        names.add(name);
        // The value of "key=value" may itself have separators.
        names.add(name.substring(name.indexOf('=') + 1));
        if (name.endsWith(STUCK)) {
          names.add(name.substring(0, name.length() - STUCK.length()).strip());
        }
      }
    }
  }

  /**
   * Returns a text without colours, and with the characters that JSON's escapes stand for. One for
   * NUL, a tab or the like ends a line.
   */
  private static byte[] decoded(byte[] text) {
    return JSON_ESCAPE
        .matcher(COLOUR.matcher(new String(text, UTF_8)).replaceAll(""))
        .replaceAll(
            escape ->
                Matcher.quoteReplacement(
                    escape.group(1) != null
                        ? escape.group(1)
                        : escape.group(2) == null
                            ? "\n"
                            : Character.toString(HexFormat.fromHexDigits(escape.group(2)))))
        .getBytes(UTF_8);
  }

  /** Returns a text with blanks for what cannot be seen, such as a no-break space or Ctrl-Z. */
  private static byte[] blanked(byte[] text) {
    return INVISIBLE.matcher(new String(text, UTF_8)).replaceAll(" ").getBytes(UTF_8);
  }

  /**
   * Returns one spelling for names that differ only in letter case, in how accents are composed, or
   * in being UTF-8 or Windows-1252. Takes a char for each byte.
   */
  private static String folded(String name) {
    byte[] bytes = name.getBytes(ISO_8859_1);
    String utf8 = new String(bytes, UTF_8);
    return Normalizer.normalize(
            utf8.contains("\ufffd") ? new String(bytes, WESTERN) : utf8, Normalizer.Form.NFKC)
        .toLowerCase(Locale.ROOT)
        .strip();
  }

  /** A link on another share is not read, and may lead into the root. So each name counts. */
  private void addIfOnOtherShare(BytePath path, BytePath root) {
    Mount share = table.visibleAt(path);
    if (share.row().mayHang()
        && !table.shownAt(path).device().equals(table.shownAt(root).device())) {
      lastOnShares.add(path.name());
      for (BytePath name : path.relativeTo(share.target()).components()) {
        spellings.add(folded(new String(name.bytes(), ISO_8859_1)));
      }
    }
  }

  private void addPlaces(BytePath path) {
    listed.add(table.locate(path));
    for (BytePath at = path; !at.equals(BytePath.ROOT); at = at.parent()) {
      places.add(table.locate(at));
    }
  }

  /** Returns whether a text has no name, such as {@code []}, or jq's "null" for a missing field. */
  static boolean isEmpty(byte[] text) {
    return split(blanked(decoded(text)), VALUE_END).stream().allMatch("null"::equals);
  }

  /** Returns the parts of a text, without the blanks around them and without the empty ones. */
  private static Set<String> split(byte[] text, Pattern separator) {
    Set<String> parts = new HashSet<>();
    for (String part :
        separator.split(new String(text, ISO_8859_1).replace(BYTE_ORDER_MARK, ""), -1)) {
      parts.add(part.strip());
    }
    parts.remove("");
    return parts;
  }

  /**
   * Returns whether it has a sandbox, a path in it, or the path of a directory between it and the
   * root. A landmark may lie at any depth of a job's directory, so there a name is enough.
   */
  boolean has(ManagedRoot root, BytePath sandbox) {
    boolean hasLandmarks = !root.given().landmarks().isEmpty();
    return places.contains(table.locate(sandbox))
        || names(root, sandbox)
        || Ancestors.andSelf(sandbox.parent())
            .takeWhile(above -> above.length() > root.path().length())
            .anyMatch(
                above ->
                    listed.contains(table.locate(above))
                        || lastOnShares.contains(above.name())
                        || (hasLandmarks && names(root, above)));
  }

  /** Returns whether it has the sandbox itself. */
  boolean names(ManagedRoot root, BytePath sandbox) {
    BytePath relative = sandbox.relativeTo(root.path());
    return prefixed.contains(folded(new String(relative.bytes(), ISO_8859_1)))
        || isPrinted(sandbox.name())
        || isPrinted(relative)
        || isPrinted(sandbox)
        || isPrinted(root.given().path().resolve(relative));
  }

  /** A name may itself have separators. Then it is printed if all its words are. */
  private boolean isPrinted(BytePath path) {
    return allParts(path.bytes(), LINE_END, this::isName)
        || allParts(path.bytes(), WORD_END, word -> isName(word) || isInLongerName(word));
  }

  private boolean isName(String text) {
    return spellings.contains(folded(text));
  }

  /** Finds "app:1" in "app:1:RUNNING". Its parts must stand together, unlike in "app:2 1". */
  private boolean isInLongerName(String word) {
    String spelling = folded(word);
    return allParts(word.getBytes(ISO_8859_1), VALUE_END, this::isName)
        && spellings.stream().anyMatch(longer -> longer.contains(spelling));
  }

  private static boolean allParts(byte[] text, Pattern separator, Predicate<String> test) {
    Set<String> parts = split(text, separator);
    return !parts.isEmpty() && parts.stream().allMatch(test);
  }
}
