package sandboxgc.internal.roots;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;

/**
 * A root of a configuration file, as the commands record it for the library, which reads none.
 *
 * @param settings the values of each key that is set
 */
public record RecordedRoot(BytePath path, Map<String, List<String>> settings) {
  /** The keys that the library heeds. Only their values are recorded, and so never a command. */
  static final Set<String> HEEDED =
      Set.of(
          "layout",
          "match",
          "exclude",
          "companion",
          "unit",
          "landmark",
          "trust-processes",
          "nomad-state-dir",
          "dry-run");

  /** The keys that do not affect what a deadline removes. */
  private static final Set<String> IRRELEVANT =
      Set.of(
          "path older-than age-by trust-mtime headroom high low min-free target-free max-size max-count keep-newest group-by min-age max-removals partial-view allow-empty-list lazy clear-immutable timeout threads rate bytes unmount-csi before-delete-timeout before-delete-user"
              .split(" ", -1));

  /** Returns a key that only a reader of the configuration can heed, as any new one is; or null. */
  public @Nullable String keyForTheDaemon() {
    return settings.keySet().stream()
        .filter(key -> !HEEDED.contains(key) && !IRRELEVANT.contains(key))
        .sorted()
        .findFirst()
        .orElse(null);
  }

  /** Throws {@link IllegalArgumentException} for a value of a later release. */
  public Root toRoot() {
    Root.Builder root =
        Root.at(path)
            .match(values("match"))
            .exclude(values("exclude"))
            .companions(values("companion"))
            .landmarks(values("landmark"))
            .trustProcesses(settings.containsKey("trust-processes"))
            .options(Options.builder().dryRun(isDryRun()).build());
    values("layout")
        .forEach(name -> root.layout(Root.Layout.valueOf(name.toUpperCase(Locale.ROOT))));
    values("unit").forEach(name -> root.unit(Root.Unit.valueOf(name.toUpperCase(Locale.ROOT))));
    values("nomad-state-dir").forEach(path -> root.nomadStateDir(BytePath.of(path)));
    return root.build();
  }

  public boolean isDryRun() {
    return settings.containsKey("dry-run");
  }

  private List<String> values(String key) {
    return settings.getOrDefault(key, List.of());
  }
}
