package sandboxgc.cli.internal.config;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.internal.policy.Glob;

/** Reads the {@code SANDBOX_GC_} variables. */
final class Variables {
  private static final Logger LOG = LoggerFactory.getLogger(Variables.class);
  private static final int LIKELY_TYPO = 2;

  private Variables() {}

  static Settings read(Map<String, BytePath> environment) {
    Settings settings = new Settings();
    Map<String, Key<?>> keys = new HashMap<>();
    Keys.OF_NODE.forEach(key -> keys.put(key.variable(), key));
    new TreeMap<>(environment)
        .forEach(
            (name, value) -> {
              Key<?> key = keys.get(name);
              if (key == null && name.startsWith("SANDBOX_GC_")) {
                String nearest = Spelling.nearest(name, List.copyOf(keys.keySet()));
                if (Spelling.distance(name, nearest) <= LIKELY_TYPO) {
                  LOG.warn(
                      "the variable {} is ignored; did you mean {}?", BytePath.of(name), nearest);
                }
              } else if (key != null && key.equals(Keys.STATE_DIR) && value.isAbsolute()) {
                settings.put(Keys.STATE_DIR, value, name);
              } else if (key != null && value.length() > 0) {
                List<BytePath> items = key.isList() ? patterns(value) : List.of(value);
                if (items.isEmpty() && key.equals(Keys.MATCH)) {
                  settings.fault(name, "it has no pattern; unset it to match everything");
                }
                settings.parseBytes(key, items, name);
              }
            });
    return settings;
  }

  private static List<BytePath> patterns(BytePath value) {
    return Glob.listed(new String(value.bytes(), ISO_8859_1).strip()).stream()
        .map(pattern -> BytePath.of(pattern.getBytes(ISO_8859_1)))
        .toList();
  }
}
