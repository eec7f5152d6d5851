package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Times;

/**
 * Remembers the filesystems on which pressure has stopped because removals freed nothing, so that
 * the next round does not take the next sandboxes. It is kept in the state directory too, for cron.
 * Thread-safe.
 */
public final class PressureBackoff {
  private static final Duration LONGEST = Duration.ofHours(6);

  /** Compression makes files free less than their size, but hardly less than this part of it. */
  public static final int LEAST_PART_FREED = 10;

  private static final long LEAST_BYTES_TO_TELL = 1 << 20;

  /** It holds while the disk's use stays between two bounds. */
  private record Stop(long untilMillis, long leastBytes, long mostBytes, String why) {}

  private final HostFiles files;
  private final @Nullable BytePath directory;
  private final InstantSource clock;
  private final Map<String, Stop> stops = new ConcurrentHashMap<>();

  PressureBackoff(HostFiles files, @Nullable BytePath directory, InstantSource clock) {
    this.files = files;
    this.directory = directory;
    this.clock = clock;
  }

  /**
   * Returns how many bytes must be deleted before a disk's figures can tell that it was in vain.
   */
  public static long bytesToTell(DiskUsage usage) {
    return Math.max(LEAST_BYTES_TO_TELL, usage.totalBytes() / 1000);
  }

  /**
   * Stops until some of the missing bytes have come free, the disk has grown by a twentieth, or
   * some hours have passed.
   */
  public void add(
      String disk, DiskUsage usage, long missingBytes, String why, Heartbeat heartbeat) {
    Stop stop =
        new Stop(
            clock.instant().plus(LONGEST).toEpochMilli(),
            usage.usedBytes() - missingBytes / 10,
            usage.usedBytes() + usage.totalBytes() / 20,
            why);
    stops.put(disk, stop);
    if (directory != null) {
      try {
        fileOf(directory, disk)
            .write(
                List.of(stop.untilMillis(), stop.leastBytes(), stop.mostBytes(), why), heartbeat);
      } catch (SystemException fullDisk) {
        // This process still remembers, and the sweep warns of the state directory.
      }
    }
  }

  /** Returns why pressure is still stopped there, or null. */
  @Nullable String find(String disk, DiskUsage usage, Heartbeat heartbeat) {
    Stop stop = stops.containsKey(disk) ? stops.get(disk) : read(disk, heartbeat);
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

  private @Nullable Stop read(String disk, Heartbeat heartbeat) {
    if (directory == null) {
      return null;
    }
    heartbeat.inside("look into", directory);
    return fileOf(directory, disk)
        .read(
            4,
            lines ->
                new Stop(
                    Long.parseLong(lines.get(0)),
                    Long.parseLong(lines.get(1)),
                    Long.parseLong(lines.get(2)),
                    lines.get(3)));
  }

  private SweepFile fileOf(BytePath state, String disk) {
    return SweepFile.of(files, state, BytePath.of(disk), "-stopped");
  }
}
