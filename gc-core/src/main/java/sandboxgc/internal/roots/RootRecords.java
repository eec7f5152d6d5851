package sandboxgc.internal.roots;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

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
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;

/**
 * The file of {@link RecordedRoot}s in the state directory. It has a line for each root of each
 * configuration file, written like a URL's query, and then the line "end". A "#" parts the file's
 * path from the place of its directory, which is the same in every namespace.
 */
public record RootRecords(Host host, BytePath file) {
  private static final int MOST_BYTES = 16 << 20;
  private static final String END = "end";

  /**
   * The roots of one configuration file, which is null if a command has none.
   *
   * @param given what this command adds to its roots, and is not recorded
   */
  public record OfConfig(
      @Nullable BytePath config, List<RecordedRoot> roots, @Nullable GivenRule given) {
    public OfConfig(@Nullable BytePath config, List<RecordedRoot> roots) {
      this(config, roots, null);
    }
  }

  /** Returns the directory whose files belong to a configuration too. */
  public static BytePath dropInDirectory(BytePath config) {
    return config
        .parent()
        .resolve(
            BytePath.of(
                (new String(config.name().bytes(), ISO_8859_1) + ".d").getBytes(ISO_8859_1)));
  }

  public static RootRecords in(BytePath stateDirectory, Host host) {
    return new RootRecords(host, stateDirectory.resolve("roots"));
  }

  /**
   * Returns the roots of other configurations. One that is recorded just as one of our own is ours,
   * read by another path.
   *
   * @throws IllegalArgumentException if the file is damaged
   */
  public List<RecordedRoot> readAllBut(OfConfig own) throws SystemException {
    Set<String> ours = new HashSet<>();
    own.roots().forEach(root -> ours.add(withoutConfig(line("", root))));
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
  public void write(OfConfig current, Heartbeat heartbeat) throws SystemException {
    if (changed(current, heartbeat) != null) {
      files()
          .inTurn(
              file.parent(),
              () -> {
                String text = changed(current, heartbeat);
                if (text != null) {
                  files().replace(file, text.getBytes(UTF_8));
                }
              });
    }
  }

  /** Returns the file's new text, or null if it stays as it is. */
  private @Nullable String changed(OfConfig current, Heartbeat heartbeat) throws SystemException {
    List<String> before = null;
    List<String> after = new ArrayList<>();
    try {
      before = lines();
      after.addAll(ofOtherConfigs(before, current));
    } catch (IllegalArgumentException damaged) {
      // Only a command with a configuration may replace a damaged file.
      if (current.config() == null) {
        return null;
      }
      before = null;
    }
    BytePath config = current.config();
    if (config != null) {
      BytePath directory = new Resolver(files()).resolve(config.parent(), heartbeat);
      String named = encode(config) + placeOf(directory);
      current.roots().forEach(root -> after.add(line(named, root)));
    }
    Collections.sort(after);
    if (after.equals(before)) {
      return null;
    }
    after.add(END + "\n");
    return String.join("\n", after);
  }

  private List<String> ofOtherConfigs(List<String> lines, OfConfig own) throws SystemException {
    List<String> others = new ArrayList<>();
    for (String line : lines) {
      BytePath config = pathIn(line, 0);
      if (!isOwn(config, own.config()) && !isGone(line, lines)) {
        others.add(line);
      }
    }
    return others;
  }

  /** What our own files said earlier, under another of their paths, is out of date. */
  private boolean isOwn(BytePath config, @Nullable BytePath own) throws SystemException {
    return own != null
        && (config.equals(own)
            || (exists(own)
                && isSame(config, own)
                && isSame(dropInDirectory(config), dropInDirectory(own))));
  }

  private boolean exists(BytePath config) throws SystemException {
    return files().statusIfPresent(config) != null
        || files().statusIfPresent(dropInDirectory(config)) != null;
  }

  private boolean isSame(BytePath one, BytePath other) throws SystemException {
    FileStatus first = files().statusIfPresent(one);
    FileStatus second = files().statusIfPresent(other);
    return first == null ? second == null : first.isSameFile(second);
  }

  /**
   * Returns whether a configuration was deleted. Where its directory is missing too, it may be that
   * of a daemon in a container, unless its path leads to the recorded place here too, or it lay in
   * one of its own roots, as a Nomad job's does.
   */
  private boolean isGone(String record, List<String> lines) throws SystemException {
    BytePath config = pathIn(record, 0);
    if (exists(config) || files().isBrokenLink(config)) {
      return false;
    }
    BytePath home =
        lines.stream()
            .filter(line -> pathIn(line, 0).equals(config))
            .map(line -> pathIn(line, 1))
            .filter(config::startsWith)
            .max(Comparator.naturalOrder())
            .orElse(config.parent());
    return files().statusIfPresent(home) != null
        || record.contains(placeOf(config.parent()) + "&root=");
  }

  private String placeOf(BytePath directory) {
    Location place = host.mountTable().shownAt(directory);
    return "#" + URLEncoder.encode(place.device(), UTF_8) + encode(place.path());
  }

  private HostFiles files() {
    return host.files();
  }

  private static String withoutConfig(String line) {
    return line.substring(line.indexOf('&'));
  }

  private List<String> lines() throws SystemException {
    if (files().statusIfPresent(file) == null) {
      return List.of();
    }
    List<String> lines = new String(files().read(file, MOST_BYTES), UTF_8).lines().toList();
    int last = lines.size() - 1;
    if (last < 0
        || !lines.get(last).equals(END)
        || !lines.subList(0, last).stream()
            .allMatch(line -> line.startsWith("config=") && line.contains("&root="))) {
      throw new IllegalArgumentException("it is cut short, or is some other file");
    }
    return lines.subList(0, last);
  }

  private static String line(String config, RecordedRoot root) {
    StringBuilder line = new StringBuilder("config=" + config + "&root=" + encode(root.path()));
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
    String field = line.split("&", -1)[position].split("#", -1)[0];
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
