package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;

/**
 * A few lines in the state directory about the last sweep of one place. They are not in the ledger,
 * so that sweeping needs none.
 */
public record SweepFile(HostFiles files, BytePath path) {
  private static final int MOST_BYTES = 4 << 20;
  private static final String PREFIX = "last-sweep-";
  private static final int MOST_KEPT_FOR_EVER = 1000;
  private static final Duration KEPT = Duration.ofDays(90);

  /** The suffix tells the files of one place apart. */
  public static SweepFile of(HostFiles files, BytePath directory, BytePath place, String suffix) {
    String hash = HexFormat.of().toHexDigits(Trash.hash(place));
    return new SweepFile(files, directory.resolve(PREFIX + hash + suffix));
  }

  /** Replaces the file, with one line for each value. */
  public void write(List<?> values, Heartbeat heartbeat) throws SystemException {
    StringBuilder text = new StringBuilder();
    values.forEach(value -> text.append(value).append('\n'));
    write(text.toString().getBytes(UTF_8), heartbeat);
  }

  void write(byte[] content, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("write to", path.parent());
    files.makePrivateDirectory(path.parent());
    boolean isNew = files.isSurelyMissing(path);
    files.replace(path, content);
    if (isNew) {
      discardOldOnes(heartbeat);
    }
  }

  /**
   * A script may sweep a new path each time. Few files all stay, for roots that are swept rarely.
   */
  private void discardOldOnes(Heartbeat heartbeat) throws SystemException {
    try (Directory state = files.openThroughLinks(path.parent())) {
      List<BytePath> names = state.list(false, name -> name.text().startsWith(PREFIX), heartbeat);
      if (names.size() <= MOST_KEPT_FOR_EVER) {
        return;
      }
      Instant oldest = state.status().modified().minus(KEPT);
      for (BytePath name : names) {
        heartbeat.beat();
        FileStatus file = state.fileStatus(name);
        if (file != null && file.modified().isBefore(oldest)) {
          files.discard(path.parent().resolve(name));
        }
      }
    }
  }

  /**
   * Reads a record that keeps files, and so must not be overlooked. It is empty only if there is
   * none, or it is another user's.
   */
  byte[] readAll(int mostBytes) throws SystemException {
    try {
      return files.read(path, mostBytes);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || failure.errno().isDenied()) {
        return new byte[0];
      }
      throw failure;
    }
  }

  /** Returns null if the file cannot be read, has too few lines, or has a bad number. */
  public <T> @Nullable T read(int leastLines, Function<List<String>, T> parser) {
    try {
      List<String> lines = new String(files.read(path, MOST_BYTES), UTF_8).lines().toList();
      return lines.size() < leastLines ? null : parser.apply(lines);
    } catch (SystemException | NumberFormatException unknown) {
      return null;
    }
  }
}
