package sandboxgc.cli.internal.config;

import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.roots.RootRecords;
import sandboxgc.internal.watchdog.Watchdog;

/** A configuration file and its drop-ins, {@code FILE.d/*.toml}, read as one. */
final class ConfigFiles {
  private static final BytePath DEFAULT_FILE = BytePath.of("/etc/sandbox-gc/config.toml");

  /** The names of backups and disabled files, of which only {@code check} warns. */
  private static final String LEFT_ON_PURPOSE =
      ".*([~#]|\\.(bak|old|orig|disabled|off|dpkg-\\w+|ucf-\\w+|rpm\\w+))|readme.*";

  private final Watchdog watchdog;
  private final Options options;

  /** Whether nothing will be done by these files, and the user wants to hear of every oddity. */
  private final boolean onlyChecks;

  private final List<BytePath> paths = new ArrayList<>();
  private final List<ConfigFile> files = new ArrayList<>();
  private @Nullable BytePath name;

  ConfigFiles(Watchdog watchdog, Options options, boolean onlyChecks) {
    this.watchdog = watchdog;
    this.options = options;
    this.onlyChecks = onlyChecks;
  }

  /** A file that is named must exist. The default one need not, even if it has drop-ins. */
  ConfigFiles read(@Nullable BytePath named) {
    BytePath main = requireNonNullElse(named, DEFAULT_FILE);
    refuseBrokenLinks(List.of(main.parent(), main, RootRecords.dropInDirectory(main)));
    if (named != null || hasDefaultFile()) {
      add(main);
    }
    dropInsOf(main).forEach(this::add);
    name = paths.isEmpty() ? null : main;
    return this;
  }

  /** A full disk or a failed template leaves such a file. Only a check minds one of comments. */
  void warnOfEmptyFiles() {
    for (int i = 0; i < files.size(); i++) {
      // An empty main file is the usual frame for drop-ins.
      boolean isFrame = files.size() > 1 && paths.get(i).equals(name);
      if (!isFrame && (onlyChecks ? files.get(i).setsNothing() : files.get(i).isBlank())) {
        watchdog.warnings().warn(paths.get(i) + " is empty: it sets nothing");
      }
    }
  }

  /** Such a link is no sign that there are no keep rules: its target may only be unmounted. */
  private void refuseBrokenLinks(List<BytePath> optional) {
    watchdog
        .workers(options)
        .call(
            heartbeat -> {
              for (BytePath path : optional) {
                heartbeat.at("read", path);
                if (watchdog.host().files().isBrokenLink(path)) {
                  throw new RefusedException(path + " is a link to nothing; mend or delete it");
                }
              }
              return optional;
            })
        .orRefuse();
  }

  private boolean hasDefaultFile() {
    try {
      return watchdog.host().files().statusIfPresent(DEFAULT_FILE) != null;
    } catch (SystemException failure) {
      throw new RefusedException(failure.getMessage(), failure);
    }
  }

  private void add(BytePath path) {
    ConfigFile file = new ConfigFile(path.toString());
    file.read(
        onlyChecks
            ? TrustedFile.readToCheck(path, watchdog, options)
            : TrustedFile.read(path, watchdog, options));
    paths.add(path);
    files.add(file);
  }

  /** Editors and package managers leave other names there, and hidden ones. */
  private List<BytePath> dropInsOf(BytePath main) {
    BytePath directory = RootRecords.dropInDirectory(main);
    List<BytePath> dropIns = new ArrayList<>();
    for (BytePath entry : TrustedFile.list(directory, onlyChecks, watchdog, options)) {
      String text = entry.text().toLowerCase(Locale.ROOT);
      if (text.startsWith(".")) {
        continue;
      }
      if (text.endsWith(".toml")) {
        dropIns.add(directory.resolve(entry));
      } else if (onlyChecks || !text.matches(LEFT_ON_PURPOSE)) {
        watchdog
            .warnings()
            .warn(directory.resolve(entry) + " is not read: its name does not end in .toml");
      }
    }
    Collections.sort(dropIns);
    return dropIns;
  }

  /** Returns the path of the main file, or null if there is no configuration. */
  @Nullable BytePath name() {
    return name;
  }

  /** Returns the files that were read, in their order. */
  List<BytePath> paths() {
    return List.copyOf(paths);
  }

  /** Returns the keys outside the tables, each file's over those of the files before it. */
  Settings top() {
    return files.stream()
        .map(ConfigFile::top)
        .reduce(new Settings(), (earlier, later) -> later.over(earlier));
  }

  /** Returns the faults outside the tables. */
  List<String> faults() {
    return files.stream().flatMap(file -> file.top().faults().stream()).toList();
  }

  List<ConfigFile.Section> roots() {
    return files.stream().flatMap(file -> file.roots().stream()).toList();
  }

  List<ConfigFile.Section> cgroupRoots() {
    return files.stream().flatMap(file -> file.cgroupRoots().stream()).toList();
  }

  boolean isWhole() {
    return files.stream().allMatch(ConfigFile::isWhole);
  }
}
