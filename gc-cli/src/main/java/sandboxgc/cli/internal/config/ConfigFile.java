package sandboxgc.cli.internal.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.tomlj.Toml;
import org.tomlj.TomlArray;
import org.tomlj.TomlParseResult;
import org.tomlj.TomlPosition;
import org.tomlj.TomlTable;
import sandboxgc.BytePath;

/** The sections of a TOML file. Every fault is noted with its line, and reading goes on. */
final class ConfigFile {
  private static final String ROOT = "root";
  private static final String CGROUP_ROOT = "cgroup-root";

  /** One {@code [[root]]} or {@code [[cgroup-root]]}, and where it starts. */
  record Section(String origin, Settings settings) {}

  private final String name;
  private final Settings top = new Settings();
  private final List<Section> roots = new ArrayList<>();
  private final List<Section> cgroupRoots = new ArrayList<>();
  private boolean whole = true;
  private boolean setsNothing;
  private String text = "";

  ConfigFile(String name) {
    this.name = name;
  }

  Settings top() {
    return top;
  }

  List<Section> roots() {
    return roots;
  }

  List<Section> cgroupRoots() {
    return cgroupRoots;
  }

  /** Returns false if a line could not be read, so that a key may only seem to be missing. */
  boolean isWhole() {
    return whole;
  }

  /** Returns whether it has nothing but blanks and comments. */
  boolean setsNothing() {
    return setsNothing;
  }

  boolean isBlank() {
    return text.isBlank();
  }

  void read(byte[] content) {
    text = new String(TextFiles.withoutByteOrderMark(content), UTF_8);
    if (text.indexOf('\0') >= 0) {
      whole = false;
      top.fault(name, "it has NUL bytes; save the file as UTF-8");
      return;
    }
    try {
      // Bytes that are not UTF-8 do no harm in a comment. In a value they are caught below.
      text = text.indexOf('\n') < 0 ? text.replace('\r', '\n') : text;
      TomlParseResult toml = Toml.parse(text);
      whole = !toml.hasErrors();
      setsNothing = whole && toml.isEmpty();
      List<String> lines = whole ? List.of() : text.lines().toList();
      toml.errors()
          .forEach(
              error ->
                  top.fault(
                      at(error.position()),
                      BytePath.of(
                              String.valueOf(error.getMessage())
                                  .replace("'\\u00a0'", "no-break space"))
                          + quotingHint(lines, error.position())));
      readTable(toml, Keys.OF_NODE, top, name + ":1");
    } catch (StackOverflowError tooDeep) {
      top.fault(name, "it nests too deeply");
    }
  }

  /** The commonest slip is a value as it would be typed in a shell: older-than = 7d. */
  private static String quotingHint(List<String> lines, @Nullable TomlPosition position) {
    String line =
        position == null || position.line() > lines.size() ? "" : lines.get(position.line() - 1);
    Matcher bare =
        Pattern.compile("\\h*([\\w-]{1,40})\\h*=\\h*(?!true|false)([\\w/*.%-]{1,80}+)\\h*(#.*)?")
            .matcher(line);
    return bare.matches() && !bare.group(2).matches("[\\d.]+")
        ? "; write " + bare.group(1) + " = \"" + bare.group(2) + "\""
        : "";
  }

  private String at(@Nullable TomlPosition position) {
    return name + (position == null ? "" : ":" + position.line());
  }

  @SuppressWarnings("ReferenceEquality")
  private void readTable(TomlTable table, List<Key<?>> keys, Settings settings, String start) {
    List<String> known = new ArrayList<>(keys.stream().map(Key::name).toList());
    known.addAll(settings == top ? List.of(ROOT, CGROUP_ROOT) : List.of());
    for (Map.Entry<String, Object> entry : table.entrySet()) {
      TomlPosition position = table.inputPositionOf(List.of(entry.getKey()));
      String origin = position == null ? start : at(position);
      String spelled = entry.getKey().toLowerCase(Locale.ROOT).replace('_', '-');
      int index = known.indexOf(spelled);
      if (index < 0) {
        settings.fault(origin, unknown(entry.getKey(), spelled, known));
      } else if (index >= keys.size()) {
        readSections(spelled, entry.getValue(), origin);
      } else if (settings.has(keys.get(index))) {
        settings.fault(origin, spelled + " is set twice");
      } else {
        readValue(keys.get(index), entry.getValue(), position, settings, origin);
      }
    }
  }

  private static String unknown(String written, String spelled, List<String> known) {
    String nearest = Spelling.nearest(spelled, known);
    String hint =
        2 * Spelling.distance(spelled, nearest) < Math.max(spelled.length(), nearest.length())
            ? "did you mean '" + nearest + "'?"
            : "the keys here are " + String.join(", ", known);
    if (spelled.equals(Keys.PATH.name())) {
      return "'" + BytePath.of(written) + "' belongs below a line [[root]]";
    }
    if (Keys.OF_NODE.stream().anyMatch(key -> key.name().equals(spelled))) {
      return "'"
          + BytePath.of(written)
          + "' belongs at the top of the file, before the first table";
    }
    return "unknown key '" + BytePath.of(written) + "'; " + hint;
  }

  private void readSections(String kind, Object value, String origin) {
    if (!(value instanceof TomlArray array)
        || !array.toList().stream().allMatch(TomlTable.class::isInstance)) {
      top.fault(origin, "write [[" + kind + "]], with double brackets, above each " + kind);
      return;
    }
    for (int i = 0; i < array.size(); i++) {
      Section section = new Section(at(array.inputPositionOf(i)), new Settings());
      readTable(
          array.getTable(i),
          kind.equals(ROOT) ? Keys.OF_ROOT : Keys.OF_CGROUP_ROOT,
          section.settings(),
          section.origin());
      (kind.equals(ROOT) ? roots : cgroupRoots).add(section);
    }
  }

  private void readValue(
      Key<?> key, Object value, @Nullable TomlPosition ofKey, Settings settings, String origin) {
    List<String> texts = new ArrayList<>();
    TomlArray list = key.isList() && value instanceof TomlArray array ? array : null;
    for (int i = 0; i < (list == null ? 1 : list.size()); i++) {
      Object item = list == null ? value : list.get(i);
      if (!(item instanceof String || item instanceof Number || item instanceof Boolean)) {
        settings.fault(
            origin,
            key.name()
                + " takes "
                + (key.isList() ? "a string or a list of them" : "a single value"));
      } else if (item.toString().indexOf('\ufffd') >= 0) {
        settings.fault(origin, key.name() + " is not UTF-8; save the file in that encoding");
      } else if (key.isList() && item instanceof Number) {
        texts.add(numberAsWritten(requireNonNull(list == null ? ofKey : list.inputPositionOf(i))));
      } else {
        texts.add(
            item instanceof Double number && Double.isFinite(number)
                ? BigDecimal.valueOf(number).toPlainString()
                : item.toString());
      }
    }
    if (key.equals(Keys.MATCH) && list != null && list.isEmpty()) {
      settings.fault(origin, "match is empty; leave it out to match everything");
    }
    settings.parse(key, texts, origin);
  }

  /** As names, 3.10 is not 3.1. The position is that of the key, or of a gap before the number. */
  private String numberAsWritten(TomlPosition position) {
    int line = 0;
    for (int i = 1; i < position.line(); i++) {
      line = text.indexOf('\n', line) + 1;
    }
    Matcher number =
        Pattern.compile("(?:[\\w\"'-]++\\h*+=)?(?:\\s++|#[^\\n]*+)*+([\\w.+-]++)").matcher(text);
    number.find(text.offsetByCodePoints(line, position.column() - 1));
    return number.group(1);
  }
}
