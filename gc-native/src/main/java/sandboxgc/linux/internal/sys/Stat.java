package sandboxgc.linux.internal.sys;

import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.time.Instant;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;

/** A reusable {@code struct statx}. */
public final class Stat {
  private static final int WANTED = 0x1fff;
  private static final int HAS_BIRTH_TIME = 0x800;
  private static final int HAS_MOUNT_ID = 0x1000;
  private static final long ATTR_MOUNT_ROOT = 0x2000;
  private static final int MASK = 0;
  private static final int ATTRIBUTES = 8;
  private static final int LINKS = 16;
  private static final int OWNER = 20;
  private static final int GROUP = 24;
  private static final int MODE = 28;
  private static final int INODE = 32;
  private static final int LENGTH = 40;
  private static final int BLOCKS = 48;
  private static final int ACCESSED = 64;
  private static final int BORN = 80;
  private static final int CHANGED = 96;
  private static final int MODIFIED = 112;
  private static final int MAJOR = 136;
  private static final int MINOR = 140;
  private static final int MOUNT_ID = 144;
  private static final long FARTHEST_SECOND = 1L << 40;

  private final Buffer buffer = new Buffer(256);
  private final ByteBuffer fields = buffer.bytes();
  private final LongBuffer view = fields.asLongBuffer();
  private final long[] words = new long[MOUNT_ID / Long.BYTES];
  private Instant lastTime = Instant.EPOCH;

  Stat() {}

  /** Fills the structure. Returns 0, or the error number negated. */
  public long load(int directory, long name, int flags) {
    long result =
        Call.STATX.invoke(directory, name, flags | Flags.AT_NO_AUTOMOUNT, WANTED, buffer.address());
    return Call.is(result, Errno.ENOSYS) || Call.is(result, Errno.EPERM)
        ? loadWithoutStatx(directory, name, flags)
        : result;
  }

  /** Fills the structure for an open file. */
  public long load(int descriptor, int flags) {
    return load(descriptor, CallBuffers.get().path(""), flags | Flags.AT_EMPTY_PATH);
  }

  /** For seccomp filters that are older than statx(2). Converts a {@code struct stat}. */
  private long loadWithoutStatx(int directory, long name, int flags) {
    Buffer structure = CallBuffers.get().structure();
    long result =
        Call.NEWFSTATAT.invoke(
            directory,
            name,
            structure.address(),
            (flags & ~Flags.AT_STATX_DONT_SYNC) | Flags.AT_NO_AUTOMOUNT);
    ByteBuffer old = structure.bytes();
    boolean x86 = Abi.current() == Abi.X86_64;
    long device = old.getLong(0);
    buffer
        .zeroed(32)
        .putInt(MAJOR, (int) (device >> 8) & 0xfff)
        .putInt(MINOR, (int) ((device & 0xff) | ((device >> 12) & 0xfff00)))
        .putLong(INODE, old.getLong(8))
        .putInt(LINKS, old.getInt(x86 ? 16 : 20))
        .putShort(MODE, old.getShort(x86 ? 24 : 16))
        .putInt(OWNER, old.getInt(x86 ? 28 : 24))
        .putInt(GROUP, old.getInt(x86 ? 32 : 28))
        .putLong(LENGTH, old.getLong(48))
        .putLong(BLOCKS, old.getLong(64))
        .put(ACCESSED, old, 72, 12)
        .put(MODIFIED, old, 88, 12)
        .put(CHANGED, old, 104, 12);
    return result;
  }

  public int mode() {
    return fields.getShort(MODE) & 0xffff;
  }

  public int group() {
    return fields.getInt(GROUP);
  }

  public long inode() {
    return fields.getLong(INODE);
  }

  public long device() {
    return ((long) fields.getInt(MAJOR) << 32) | fields.getInt(MINOR);
  }

  /** Returns the space that unlinking this name frees. */
  public long freedByUnlink() {
    return fields.getInt(LINKS) == 1 || (mode() & 0xf000) == 0x4000
        ? fields.getLong(BLOCKS) * 512
        : 0;
  }

  /**
   * Returns whether the kernel filled in {@link #mountId} and {@link #isMountRoot}, as it does from
   * 5.8 on.
   */
  public boolean knowsMount() {
    // QEMU's user mode passes the bit on, but not the id.
    return (fields.getInt(MASK) & HAS_MOUNT_ID) != 0 && mountId() != 0;
  }

  public int mountId() {
    return (int) fields.getLong(MOUNT_ID);
  }

  public boolean isMountRoot() {
    return (fields.getLong(ATTRIBUTES) & ATTR_MOUNT_ROOT) != 0;
  }

  public FileStatus toStatus() {
    // One copy costs less than a checked read of each field.
    view.get(0, words);
    boolean born = (low(MASK) & HAS_BIRTH_TIME) != 0 && words[BORN / Long.BYTES] != 0;
    return new FileStatus(
        ((long) low(MAJOR) << 32) | high(MINOR),
        words[INODE / Long.BYTES],
        high(MODE) & 0xffff,
        low(LINKS),
        high(OWNER),
        words[LENGTH / Long.BYTES],
        words[BLOCKS / Long.BYTES] * 512,
        time(ACCESSED),
        time(MODIFIED),
        time(CHANGED),
        born ? time(BORN) : null);
  }

  /** Returns the field that begins a word. Both supported ABIs are little-endian. */
  private int low(int field) {
    return (int) words[field / Long.BYTES];
  }

  /** Returns the field in the second half of a word. */
  private int high(int field) {
    return (int) (words[field / Long.BYTES] >> 32);
  }

  /** A job can set any 64-bit time, which is more than an Instant holds. */
  private Instant time(int field) {
    long seconds = Math.max(-FARTHEST_SECOND, Math.min(FARTHEST_SECOND, words[field / Long.BYTES]));
    int nanos = low(field + Long.BYTES);
    // A file's times are often alike.
    if (seconds != lastTime.getEpochSecond() || nanos != lastTime.getNano()) {
      lastTime = Instant.ofEpochSecond(seconds, nanos);
    }
    return lastTime;
  }
}
