package sandboxgc.linux.internal.sys;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** One thread's reusable buffers for the arguments and results of a system call. */
public final class CallBuffers {
  private static final int PATH_MAX = 4096;
  private static final ThreadLocal<CallBuffers> OWN = ThreadLocal.withInitial(CallBuffers::new);

  private final Buffer first = new Buffer(PATH_MAX + 1);
  private final Buffer second = new Buffer(PATH_MAX + 1);
  private final Buffer structure = new Buffer(256);
  private final Buffer data = new Buffer(16 << 10);
  private final Stat stat = new Stat();
  private @Nullable Dirents dirents;

  private CallBuffers() {}

  public static CallBuffers get() {
    return OWN.get();
  }

  /** Returns the address of a C string, which is valid until the next call. */
  public long path(BytePath path) {
    return put(first, path.bytes());
  }

  public long path(String ascii) {
    return put(first, ascii.getBytes(ISO_8859_1));
  }

  /** Like {@link #path}, for a call that takes two. */
  public long secondPath(BytePath path) {
    return put(second, path.bytes());
  }

  /** A path that is too long is cut to a length that the kernel still refuses. */
  private static long put(Buffer buffer, byte[] text) {
    int length = Math.min(text.length, PATH_MAX);
    buffer.bytes().put(0, text, 0, length).put(length, (byte) 0);
    return buffer.address();
  }

  public Buffer structure() {
    return structure;
  }

  public Buffer data() {
    return data;
  }

  public Stat stat() {
    return stat;
  }

  /** Returns the buffer for directory entries. One walk at a time may use it. */
  public Dirents dirents() {
    if (dirents == null) {
      dirents = new Dirents();
    }
    return dirents;
  }
}
