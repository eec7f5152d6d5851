package sandboxgc.it.rig;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Builds a bolt database page by page. {@code it-tests/nomad} reads one that Nomad wrote. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here comes from allocate.
public final class Bolt {
  public static final int PAGE = 4096;

  private final ByteBuffer file = buffer(64 * PAGE);
  private int pages = 2;
  private int transaction;

  private static ByteBuffer buffer(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.nativeOrder());
  }

  /** Returns the value of a bucket whose tree starts at this page. */
  public static byte[] bucketAt(int page) {
    return buffer(16).putLong(page).array();
  }

  /** Returns the value of a bucket that holds its only leaf. */
  public static byte[] inlineBucket(List<String> keys) {
    byte[] leaf = leaf(emptyBuckets(keys));
    return buffer(16 + leaf.length).put(16, leaf).array();
  }

  private static Map<String, byte[]> emptyBuckets(List<String> keys) {
    return keys.stream().collect(Collectors.toMap(key -> key, key -> inlineBucket(List.of())));
  }

  private static byte[] leaf(Map<String, byte[]> buckets) {
    ByteBuffer page = buffer(8 * PAGE).putShort(8, (short) 2).putShort(10, (short) buckets.size());
    page.position(16 + 16 * buckets.size());
    int element = 16;
    for (Map.Entry<String, byte[]> bucket : new TreeMap<>(buckets).entrySet()) {
      page.putInt(element, 1)
          .putInt(element + 4, page.position() - element)
          .putInt(element + 8, bucket.getKey().length())
          .putInt(element + 12, bucket.getValue().length)
          .put(bucket.getKey().getBytes(US_ASCII))
          .put(bucket.getValue());
      element += 16;
    }
    return Arrays.copyOf(page.array(), page.position());
  }

  /** Adds a leaf, with overflow pages if it needs them, and returns its page. */
  public int addLeaf(List<String> keys) {
    return add(leaf(emptyBuckets(keys)));
  }

  /** Adds a branch, without the keys that only a search needs, and returns its page. */
  public int addBranch(int... children) {
    ByteBuffer page = buffer(PAGE).putShort(8, (short) 1).putShort(10, (short) children.length);
    for (int i = 0; i < children.length; i++) {
      page.putLong(16 + 16 * i + 8, children[i]);
    }
    return add(page.array());
  }

  private int add(byte[] node) {
    int id = pages;
    int overflow = (node.length - 1) / PAGE;
    file.put(id * PAGE, node).putLong(id * PAGE, id).putInt(id * PAGE + 12, overflow);
    pages += 1 + overflow;
    return id;
  }

  /** Makes these the top-level buckets. The first commit fills both meta pages. */
  public Bolt commit(Map<String, byte[]> buckets) {
    int root = add(leaf(buckets));
    do {
      ByteBuffer meta = file.slice(transaction % 2 * PAGE, 80).order(file.order());
      meta.putLong(0, transaction % 2).putShort(8, (short) 4);
      meta.putInt(16, 0xed0cdaed).putInt(20, 2).putInt(24, PAGE);
      meta.putLong(32, root).putLong(48, -1).putLong(56, pages).putLong(64, transaction++);
      long hash = 0xcbf29ce484222325L;
      for (int at = 16; at < 72; at++) {
        hash = (hash ^ Byte.toUnsignedInt(meta.get(at))) * 0x100000001b3L;
      }
      meta.putLong(72, hash);
    } while (transaction < 2);
    return this;
  }

  public byte[] bytes() {
    return Arrays.copyOf(file.array(), pages * PAGE);
  }
}
