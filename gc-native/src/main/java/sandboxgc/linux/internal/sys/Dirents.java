package sandboxgc.linux.internal.sys;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiPredicate;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.SystemException;

/** A reusable buffer of {@code getdents64} records, which are addressed by their offset in it. */
public final class Dirents {
  private static final int COOKIE = 8;
  private static final int LENGTH = 16;
  private static final int TYPE = 18;
  private static final int NAME = 19;
  private static final int DT_UNKNOWN = 0;
  private static final int DT_DIR = 4;

  private final Buffer buffer = new Buffer(32 << 10);

  /** A copy of the buffer. An array is read several times as fast. */
  private final byte[] records = new byte[buffer.size()];

  Dirents() {}

  /**
   * Reads the next records. Returns where they end, 0 after the last, or the error number negated.
   */
  public int read(int directory) {
    int end = (int) Call.GETDENTS64.invoke(directory, buffer.address(), buffer.size());
    if (end > 0) {
      buffer.bytes().get(0, records, 0, end);
    }
    return end;
  }

  /**
   * Returns whether this record is known to be the directory's last, which saves a read. ext4,
   * btrfs and tmpfs say so by giving the largest position.
   */
  public boolean isLast(int record) {
    return cookie(record) == Long.MAX_VALUE || cookie(record) == Integer.MAX_VALUE;
  }

  /** Puts back records that {@link #copy} took. Returns where they end. */
  public int load(byte[] saved) {
    buffer.bytes().put(0, saved);
    System.arraycopy(saved, 0, records, 0, saved.length);
    return saved.length;
  }

  public byte[] copy(int from, int to) {
    return Arrays.copyOfRange(records, from, to);
  }

  public int next(int record) {
    return record + (records[record + LENGTH] & 0xff) + (records[record + LENGTH + 1] << 8);
  }

  /** Returns the position in the directory just after this record. */
  public long cookie(int record) {
    return buffer.bytes().getLong(record + COOKIE);
  }

  public long inode(int record) {
    return buffer.bytes().getLong(record);
  }

  public boolean isDirectory(int record) {
    return records[record + TYPE] == DT_DIR;
  }

  /** Some filesystems do not say what an entry is. */
  public boolean mayBeDirectory(int record) {
    return isDirectory(record) || records[record + TYPE] == DT_UNKNOWN;
  }

  /** Returns whether the name is "." or "..". */
  public boolean isDots(int record) {
    int name = record + NAME;
    return records[name] == '.'
        && (records[name + 1] == 0 || (records[name + 1] == '.' && records[name + 2] == 0));
  }

  /** Returns the address of the name as a C string. */
  public long nameAddress(int record) {
    return buffer.address() + record + NAME;
  }

  public BytePath name(int record) {
    return BytePath.of(records, record + NAME, endOfName(record));
  }

  public boolean passes(int record, Directory.NameTest test) {
    return test.accepts(records, record + NAME, endOfName(record), mayBeDirectory(record));
  }

  private int endOfName(int record) {
    int end = record + NAME;
    while (records[end] != 0) {
      end++;
    }
    return end;
  }

  /** Returns all the names in an open directory that the filter accepts. */
  public List<BytePath> list(
      Descriptor directory, BiPredicate<BytePath, Boolean> filter, Runnable onProgress)
      throws SystemException {
    List<BytePath> names = new ArrayList<>();
    int end;
    while ((end = Call.check(read(directory.number()), "list", directory)) > 0) {
      onProgress.run();
      for (int record = 0; record < end; record = next(record)) {
        if (!isDots(record)) {
          BytePath name = name(record);
          if (filter.test(name, mayBeDirectory(record))) {
            names.add(name);
          }
        }
      }
    }
    return names;
  }
}
