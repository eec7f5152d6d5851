package sandboxgc.cli.internal.config;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** The values that one source gives, with where each was written and what was wrong there. */
public final class Settings {
  /** The list is empty if the text could not be parsed. */
  private record Value(List<Object> parsed, List<String> texts, String origin) {}

  private final Map<Key<?>, Value> values = new HashMap<>();
  private final List<String> faults = new ArrayList<>();

  public <T> void put(Key<T> key, T value, String origin) {
    values.put(key, new Value(List.of(value), List.of(value.toString()), origin));
  }

  /** Parses the texts of a key. Of several for a key that takes one, the last counts. */
  public void parse(Key<?> key, List<String> texts, String origin) {
    List<Object> parsed = new ArrayList<>();
    for (String text : texts) {
      try {
        parsed.add(key.parse(text));
      } catch (IllegalArgumentException bad) {
        fault(origin, (isInFile(key, origin) ? key.name() + ": " : "") + bad.getMessage());
      }
    }
    values.put(key, new Value(parsed, texts, origin));
  }

  /** Like {@link #parse}, for values that are still raw bytes. */
  public void parseBytes(Key<?> key, List<BytePath> given, String origin) {
    // Read loosely, a pattern matches more names. For an exclude that is the safe side.
    if (!key.equals(Keys.EXCLUDE) && !given.stream().allMatch(BytePath::isUtf8)) {
      fault(
          origin, "it is not UTF-8" + (key.equals(Keys.MATCH) ? "; write ? for such a byte" : ""));
    }
    parse(key, given.stream().map(BytePath::text).toList(), origin);
  }

  void fault(String origin, String what) {
    faults.add(origin + ": " + what);
  }

  List<String> faults() {
    return faults;
  }

  public boolean has(Key<?> key) {
    return values.containsKey(key);
  }

  /** Returns a key's value, or null. */
  public <T> @Nullable T get(Key<T> key) {
    List<T> all = all(key);
    return all.isEmpty() ? null : all.get(all.size() - 1);
  }

  <T> T get(Key<T> key, T otherwise) {
    return Objects.requireNonNullElse(get(key), otherwise);
  }

  public boolean isOn(Key<Boolean> key) {
    return get(key, false);
  }

  <T> List<T> all(Key<T> key) {
    Value value = values.get(key);
    return value == null ? List.of() : value.parsed().stream().map(key::cast).toList();
  }

  /** Returns a key's values as they were written. */
  List<String> texts(Key<?> key) {
    Value value = values.get(key);
    return value == null ? List.of() : value.texts();
  }

  public boolean isFromFile(Key<?> key) {
    return isInFile(key, origin(key));
  }

  private static boolean isInFile(Key<?> key, String origin) {
    return !origin.startsWith("--") && !origin.equals(key.variable());
  }

  /** Returns the same text for the same values, however and wherever they were written. */
  String canonical() {
    Map<String, List<Object>> byName = new TreeMap<>();
    values.forEach((key, value) -> byName.put(key.name(), value.parsed()));
    return byName.toString();
  }

  String origin(Key<?> key) {
    return requireNonNull(values.get(key)).origin();
  }

  /**
   * Returns these settings over weaker ones. Excludes and companions add up, because any reason to
   * keep wins.
   */
  Settings over(Settings weaker) {
    Settings merged = new Settings();
    merged.values.putAll(weaker.values);
    values.forEach(
        (key, value) ->
            merged.values.merge(
                key,
                value,
                (under, above) ->
                    key.equals(Keys.EXCLUDE) || key.equals(Keys.COMPANION)
                        ? new Value(
                            Stream.concat(under.parsed().stream(), above.parsed().stream())
                                .toList(),
                            Stream.concat(under.texts().stream(), above.texts().stream()).toList(),
                            above.origin())
                        : above));
    return merged;
  }

  Settings without(List<Key<?>> keys) {
    Settings fewer = over(new Settings());
    keys.forEach(fewer.values::remove);
    return fewer;
  }
}
