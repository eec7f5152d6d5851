package sandboxgc.internal.roots;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/**
 * The file of {@link RecordedRoot}s in the state directory. It has a line for each root of each
 * configuration file, written like a URL's query, and then the line "end".
 */
public record RootRecords(HostFiles files, BytePath file) {
  private static final int MOST_BYTES = 16 << 20;
  private static final String END = "end";

  /** The roots of one configuration file, which is null if a command has none. */
  public record OfConfig(@Nullable BytePath config, List<RecordedRoot> roots) {}

  /** Returns the directory whose files belong to a configuration too. */
  public static BytePath dropInDirectory(BytePath config) {
    return config
        .parent()
        .resolve(
            BytePath.of(
                (new String(config.name().bytes(), ISO_8859_1) + ".d").getBytes(ISO_8859_1)));
  }

  public static RootRecords in(BytePath stateDirectory, HostFiles files) {
    return new RootRecords(files, stateDirectory.resolve("roots"));
  }

  /**
   * Returns the roots of other configurations. One that is recorded just as one of our own is ours,
   * read by another path.
   *
   * @throws IllegalArgumentException if the file is damaged
   */
  public List<RecordedRoot> readAllBut(OfConfig own) throws SystemException {
    Set<String> ours = new HashSet<>();
    own.roots().forEach(root -> ours.add(withoutConfig(line(BytePath.ROOT, root))));
    List<RecordedRoot> roots = new ArrayList<>();
    for (String line : ofOtherConfigs(lines(), own)) {
      if (ours.contains(withoutConfig(line))) {
        continue;
      }
      Map<String, List<String>> settings = new HashMap<>();
      List<String> fields = List.of(line.split("&", -1));
      for (String field : fields.subList(2, fields.size())) {
        String[] parts = field.split("=", 2);
        settings
            .computeIfAbsent(parts[0], any -> new ArrayList<>())
            .add(parts.length == 1 ? "" : URLDecoder.decode(parts[1], UTF_8));
      }
      roots.add(new RecordedRoot(pathIn(line, 1), settings));
    }
    return roots;
  }

  /** Replaces a configuration's lines, and drops those of files that are gone. */
  public void write(OfConfig current) throws SystemException {
    List<String> before = null;
    List<String> after = new ArrayList<>();
    try {
      before = lines();
      after.addAll(ofOtherConfigs(before, current));
    } catch (IllegalArgumentException damaged) {
      // Only a command with a configuration may replace a damaged file.
      if (current.config() == null) {
        return;
      }
      before = null;
    }
    current.roots().forEach(root -> after.add(line(requireNonNull(current.config()), root)));
    Collections.sort(after);
    if (!after.equals(before)) {
      after.add(END + "\n");
      files.makePrivateDirectory(file.parent());
      files.replace(file, String.join("\n", after).getBytes(UTF_8));
    }
  }

  private List<String> ofOtherConfigs(List<String> lines, OfConfig own) throws SystemException {
    List<String> others = new ArrayList<>();
    for (String line : lines) {
      BytePath config = pathIn(line, 0);
      if (!config.equals(own.config()) && !isGone(config, lines)) {
        others.add(line);
      }
    }
    return others;
  }

  /**
   * Returns whether a configuration was deleted. Where its directory is missing too, it may be that
   * of a daemon in a container, unless it lay in one of its own roots, as a Nomad job's does.
   */
  private boolean isGone(BytePath config, List<String> lines) throws SystemException {
    if (files.statusIfPresent(config) != null
        || files.statusIfPresent(dropInDirectory(config)) != null) {
      return false;
    }
    BytePath home =
        lines.stream()
            .filter(line -> pathIn(line, 0).equals(config))
            .map(line -> pathIn(line, 1))
            .filter(config::startsWith)
            .max(Comparator.naturalOrder())
            .orElse(config.parent());
    return files.statusIfPresent(home) != null;
  }

  private static String withoutConfig(String line) {
    return line.substring(line.indexOf('&'));
  }

  private List<String> lines() throws SystemException {
    if (files.statusIfPresent(file) == null) {
      return List.of();
    }
    List<String> lines = new String(files.read(file, MOST_BYTES), UTF_8).lines().toList();
    int last = lines.size() - 1;
    if (last < 0
        || !lines.get(last).equals(END)
        || !lines.subList(0, last).stream()
            .allMatch(line -> line.startsWith("config=") && line.contains("&root="))) {
      throw new IllegalArgumentException("it is cut short, or is some other file");
    }
    return lines.subList(0, last);
  }

  private static String line(BytePath config, RecordedRoot root) {
    StringBuilder line =
        new StringBuilder("config=" + encode(config) + "&root=" + encode(root.path()));
    new TreeMap<>(root.settings())
        .forEach(
            (key, values) -> {
              if (RecordedRoot.HEEDED.contains(key)) {
                values.forEach(
                    value ->
                        line.append('&')
                            .append(key)
                            .append('=')
                            .append(URLEncoder.encode(value, UTF_8)));
              } else {
                line.append('&').append(key);
              }
            });
    return line.toString();
  }

  private static String encode(BytePath path) {
    return URLEncoder.encode(new String(path.bytes(), ISO_8859_1), ISO_8859_1).replace("%2F", "/");
  }

  private static BytePath pathIn(String line, int position) {
    String field = line.split("&", -1)[position];
    BytePath path =
        BytePath.of(
            URLDecoder.decode(field.substring(field.indexOf('=') + 1), ISO_8859_1)
                .getBytes(ISO_8859_1));
    if (!path.isAbsolute()) {
      throw new IllegalArgumentException("it has a relative path");
    }
    return path;
  }
}
