package sandboxgc.linux.internal.sys;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Memory that both Java and the kernel can reach. Its address is valid while the buffer is
 * referenced.
 */
public final class Buffer {
  private final ByteBuffer bytes;
  private final long address;

  public Buffer(int size) {
    bytes = ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
    address = Libc.addressOf(bytes);
  }

  public ByteBuffer bytes() {
    return bytes;
  }

  public long address() {
    return address;
  }

  public int size() {
    return bytes.capacity();
  }

  public byte[] copy(int from, int to) {
    byte[] copy = new byte[to - from];
    bytes.get(from, copy);
    return copy;
  }

  /** Zeroes the first words, for a structure that is filled in next. */
  public ByteBuffer zeroed(int words) {
    for (int word = 0; word < words; word++) {
      bytes.putLong(word * Long.BYTES, 0);
    }
    return bytes;
  }
}
