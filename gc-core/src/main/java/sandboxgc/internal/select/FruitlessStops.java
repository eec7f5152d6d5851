package sandboxgc.internal.select;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Times;

/**
 * Remembers where pressure has stopped because removals freed nothing, so that the next round does
 * not take the next sandboxes. It is kept in the state directory too, for cron. Thread-safe.
 */
public final class FruitlessStops {
  private static final Duration LONGEST = Duration.ofHours(6);
  private static final int MOST_BYTES = 4096;

  /** It holds while the disk's use stays between two bounds. */
  private record Stop(long untilMillis, long leastBytes, long mostBytes, String why) {}

  private final HostFiles files;
  private final @Nullable BytePath directory;
  private final InstantSource clock;
  private final Map<BytePath, Stop> stops = new ConcurrentHashMap<>();

  FruitlessStops(HostFiles files, @Nullable BytePath directory, InstantSource clock) {
    this.files = files;
    this.directory = directory;
    this.clock = clock;
  }

  /**
   * Stops until some of the missing bytes have come free, the disk has grown by a twentieth, or
   * some hours have passed.
   */
  void add(BytePath place, DiskUsage usage, long missingBytes, String why, Heartbeat heartbeat) {
    Stop stop =
        new Stop(
            clock.instant().plus(LONGEST).toEpochMilli(),
            usage.usedBytes() - missingBytes / 10,
            usage.usedBytes() + usage.totalBytes() / 20,
            why);
    stops.put(place, stop);
    if (directory != null) {
      heartbeat.inside("write to", directory);
      try {
        files.makePrivateDirectory(directory);
        files.replace(
            fileOf(directory, place),
            (stop.untilMillis()
                    + "\n"
                    + stop.leastBytes()
                    + "\n"
                    + stop.mostBytes()
                    + "\n"
                    + why
                    + "\n")
                .getBytes(UTF_8));
      } catch (SystemException fullDisk) {
        // The sweep warns of a state directory that cannot be written. This process still
        // remembers.
      }
    }
  }

  /** Returns why pressure is still stopped there, or null. */
  @Nullable String find(BytePath place, DiskUsage usage, Heartbeat heartbeat) {
    Stop stop = stops.containsKey(place) ? stops.get(place) : read(place, heartbeat);
    boolean holds =
        stop != null
            && clock.millis() < stop.untilMillis()
            && stop.leastBytes() < usage.usedBytes()
            && usage.usedBytes() <= stop.mostBytes();
    return holds
        ? requireNonNull(stop).why()
            + "; nothing more goes for pressure until space comes free, or until "
            + Times.exact(Instant.ofEpochMilli(stop.untilMillis()))
        : null;
  }

  private @Nullable Stop read(BytePath place, Heartbeat heartbeat) {
    if (directory == null) {
      return null;
    }
    heartbeat.inside("look into", directory);
    try {
      List<String> lines =
          new String(files.read(fileOf(directory, place), MOST_BYTES), UTF_8).lines().toList();
      return lines.size() < 4
          ? null
          : new Stop(
              Long.parseLong(lines.get(0)),
              Long.parseLong(lines.get(1)),
              Long.parseLong(lines.get(2)),
              lines.get(3));
    } catch (SystemException | NumberFormatException none) {
      return null;
    }
  }

  private static BytePath fileOf(BytePath directory, BytePath place) {
    return directory.resolve(
        "last-sweep-" + HexFormat.of().toHexDigits(Trash.hash(place)) + "-stopped");
  }
}
