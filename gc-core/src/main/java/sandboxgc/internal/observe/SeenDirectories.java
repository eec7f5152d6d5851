package sandboxgc.internal.observe;

import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * The directories that the last sweep of a root entered, as sorted hashes of their paths and
 * births. One that existed then, and is not among them, has been moved since. For one thread at a
 * time.
 */
final class SeenDirectories {
  private static final int MOST = 1_000_000;

  private final SweepFile file;
  private final LongStream.Builder seenNow = LongStream.builder();
  private int count;
  private final long[] seenBefore;
  private final Instant lastSweep;

  /** Reads the record. A sweep with other patterns enters other directories, and has its own. */
  SeenDirectories(HostFiles files, BytePath state, ManagedRoot root, FileStatus top)
      throws SystemException {
    Root given = root.given();
    List<?> patterns =
        List.of(given.unit().name(), given.match(), given.exclude(), given.landmarks());
    file =
        SweepFile.of(
            files, state, root.path(), "-seen-" + Integer.toHexString(patterns.hashCode()));
    LongBuffer saved = ByteBuffer.wrap(file.readAll(MOST * Long.BYTES)).asLongBuffer();
    seenBefore = new long[saved.remaining()];
    saved.get(seenBefore);
    // Without the root itself, it is the record of another directory, or of too many.
    lastSweep =
        wasSeen(keyOf(root.path(), top)) ? files.status(file.path()).modified() : Instant.MIN;
    var unused = note(root.path(), top);
  }

  /** Returns whether the directory was somewhere else during the last sweep. */
  boolean note(BytePath path, FileStatus directory) {
    Instant born = directory.born();
    if (born == null) {
      return false;
    }
    long key = keyOf(path, directory);
    if (++count <= MOST) {
      seenNow.add(key);
    }
    return !born.isAfter(lastSweep) && !wasSeen(key);
  }

  private boolean wasSeen(long key) {
    return Arrays.binarySearch(seenBefore, key) >= 0;
  }

  private static long keyOf(BytePath path, FileStatus directory) {
    Instant born = directory.born();
    return Trash.hash(path)
        + (born == null ? 0 : born.getEpochSecond() * 1_000_000_000 + born.getNano());
  }

  /** Replaces the record, once the whole root has been listed. */
  void save(Heartbeat heartbeat) throws SystemException {
    long[] keys = count <= MOST ? seenNow.build().sorted().toArray() : new long[0];
    ByteBuffer content = ByteBuffer.allocate(keys.length * Long.BYTES);
    content.asLongBuffer().put(keys);
    file.write(content.array(), heartbeat);
  }
}
