package sandboxgc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A file name or path as the kernel sees it: bytes, in no particular encoding. It is kept exactly
 * as given; the methods that take a path apart expect one without repeated or trailing slashes.
 */
public final class BytePath implements Comparable<BytePath> {
  /** The root directory. */
  public static final BytePath ROOT = new BytePath("/");

  // One char per byte. The JVM stores such a string as bytes, and hashes and compares it quickly.
  private final String raw;

  private BytePath(String raw) {
    this.raw = raw;
  }

  /** Returns the path that is the UTF-8 form of {@code text}. */
  public static BytePath of(String text) {
    return of(text.getBytes(UTF_8));
  }

  /** Returns the path that is made of these bytes. */
  public static BytePath of(byte[] bytes) {
    return of(bytes, 0, bytes.length);
  }

  /** Returns the path that is made of the bytes from {@code from} up to {@code to}. */
  public static BytePath of(byte[] bytes, int from, int to) {
    return new BytePath(new String(bytes, from, to - from, ISO_8859_1));
  }

  /** Returns the bytes of a JDK path. One that the JVM's locale cannot decode is made absolute. */
  public static BytePath of(Path path) {
    String text = path.toString();
    if (text.indexOf('\ufffd') < 0) {
      return of(text.getBytes(Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"))));
    }
    // A URI is the only form in which the JDK gives the bytes away. Making one calls stat(2).
    String escaped = path.toUri().getRawPath();
    StringBuilder raw = new StringBuilder();
    int at = 0;
    while (at < escaped.length()) {
      boolean escape = escaped.charAt(at) == '%';
      raw.append(
          escape ? (char) HexFormat.fromHexDigits(escaped, at + 1, at + 3) : escaped.charAt(at));
      at += escape ? 3 : 1;
    }
    // The URI of a directory ends in a slash.
    return new BytePath(raw.substring(0, raw.length() - (escaped.endsWith("/") ? 1 : 0)));
  }

  /** Returns a copy of the bytes. */
  public byte[] bytes() {
    return raw.getBytes(ISO_8859_1);
  }

  /** Returns the number of bytes. */
  public int length() {
    return raw.length();
  }

  /** Returns whether the path starts with a slash. */
  public boolean isAbsolute() {
    return raw.startsWith("/");
  }

  /** Returns the last component, which is empty for the root. */
  public BytePath name() {
    return new BytePath(raw.substring(raw.lastIndexOf('/') + 1));
  }

  /** Returns an absolute path without its last component. The root is its own parent. */
  public BytePath parent() {
    int slash = raw.lastIndexOf('/');
    return slash <= 0 ? ROOT : new BytePath(raw.substring(0, slash));
  }

  /** Returns the components, without the empty ones that extra slashes make. */
  public List<BytePath> components() {
    List<BytePath> names = new ArrayList<>();
    int from = 0;
    while (from < raw.length()) {
      int slash = raw.indexOf('/', from);
      int to = slash < 0 ? raw.length() : slash;
      if (to > from) {
        names.add(new BytePath(raw.substring(from, to)));
      }
      from = to + 1;
    }
    return names;
  }

  /**
   * Returns {@code other} if it is absolute, and otherwise this path with {@code other} appended.
   */
  public BytePath resolve(BytePath other) {
    if (other.raw.isEmpty()) {
      return this;
    }
    if (other.isAbsolute() || raw.isEmpty()) {
      return other;
    }
    return new BytePath((raw.endsWith("/") ? raw : raw.concat("/")).concat(other.raw));
  }

  /** Like {@link #resolve(BytePath)}, for the UTF-8 form of {@code other}. */
  public BytePath resolve(String other) {
    return resolve(of(other));
  }

  /** Returns whether this is {@code ancestor} or lies below it, by whole components. */
  public boolean startsWith(BytePath ancestor) {
    int length = ancestor.raw.length();
    return raw.startsWith(ancestor.raw)
        && (raw.length() == length || ancestor.equals(ROOT) || raw.charAt(length) == '/');
  }

  /** Returns the part below {@code ancestor}, which is empty if the two are equal. */
  public BytePath relativeTo(BytePath ancestor) {
    if (!startsWith(ancestor)) {
      throw new IllegalArgumentException(this + " is not below " + ancestor);
    }
    int from = ancestor.equals(ROOT) ? 1 : ancestor.raw.length() + 1;
    return new BytePath(raw.substring(Math.min(from, raw.length())));
  }

  /** Returns the bytes read as UTF-8, with U+FFFD for those that are not. */
  public String text() {
    return new String(bytes(), UTF_8);
  }

  /** Returns whether {@link #text} loses nothing. */
  public boolean isUtf8() {
    return of(text()).equals(this);
  }

  /**
   * Returns a form that is safe on a terminal and in a log. Each byte of a control character, and
   * each byte that is not UTF-8, is written {@code \xNN}; a backslash is doubled.
   */
  @Override
  public String toString() {
    StringBuilder out = new StringBuilder(raw.length());
    int at = 0;
    while (at < raw.length()) {
      char lead = raw.charAt(at);
      if (lead >= ' ' && lead < 0x7f) {
        out.append(lead);
        if (lead == '\\') {
          out.append(lead);
        }
        at++;
        continue;
      }
      int end =
          Math.min(raw.length(), at + (lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1));
      BytePath character = new BytePath(raw.substring(at, end));
      if (character.isUtf8() && isPrintable(character.text().codePointAt(0))) {
        out.append(character.text());
        at = end;
      } else {
        out.append("\\x").append(HexFormat.of().toHexDigits((byte) lead));
        at++;
      }
    }
    return out.toString();
  }

  private static boolean isPrintable(int codePoint) {
    int type = Character.getType(codePoint);
    return type != Character.CONTROL
        && type != Character.FORMAT
        && type != Character.LINE_SEPARATOR
        && type != Character.PARAGRAPH_SEPARATOR;
  }

  @Override
  public int compareTo(BytePath other) {
    return raw.compareTo(other.raw);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof BytePath path && raw.equals(path.raw);
  }

  @Override
  public int hashCode() {
    return raw.hashCode();
  }
}
