package sandboxgc.internal.layout;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.internal.host.ReadableFile;
import sandboxgc.internal.host.SystemException;

/**
 * Reads the keys of a top-level bucket in a bolt database, and only the pages that hold them.
 *
 * <p>The file is a row of pages. Commits go to the first two, the meta pages, in turn; each names
 * the root of a B+ tree whose values are the buckets. A bucket is another such tree or, if small,
 * one leaf inside its value. Numbers are in the machine's byte order.
 */
final class BoltFile {
  private static final int MAGIC = 0xed0cdaed;
  private static final int VERSION = 2;
  private static final int SMALLEST_PAGE = 512;
  private static final int MOST_NODE_BYTES = 16 << 20;

  // Every page starts with this header. A branch or a leaf goes on with a table of elements.
  private static final int PAGE_ID = 0;
  private static final int PAGE_TYPE = 8;
  private static final int PAGE_ELEMENTS = 10;
  private static final int PAGE_OVERFLOW = 12;
  private static final int HEADER_BYTES = 16;
  private static final int ELEMENT_BYTES = 16;
  private static final int BRANCH = 1;
  private static final int LEAF = 2;

  private static final int META_MAGIC = 16;
  private static final int META_VERSION = 20;
  private static final int META_PAGE_SIZE = 24;
  private static final int META_ROOT = 32;
  private static final int META_PAGES = 56;
  private static final int META_TRANSACTION = 64;
  private static final int META_CHECKSUM = 72;
  private static final int META_BYTES = 80;

  private static final int BRANCH_CHILD = 8;
  private static final int LEAF_FLAGS = 0;
  private static final int LEAF_KEY_OFFSET = 4;
  private static final int LEAF_KEY_SIZE = 8;
  private static final int LEAF_VALUE_SIZE = 12;
  private static final int IS_BUCKET = 1;
  private static final int BUCKET_HEADER_BYTES = 16;

  /**
   * The file is no bolt database, or not a whole one. The message continues a sentence after "but".
   */
  static final class DamagedException extends Exception {
    private static final long serialVersionUID = 1;

    DamagedException(String fault) {
      super("it is damaged: " + fault);
    }
  }

  private record Entry(BytePath key, boolean isBucket, ByteBuffer value) {}

  private final ReadableFile file;

  BoltFile(ReadableFile file) {
    this.file = file;
  }

  /** Returns the bytes of both meta pages, unchecked. They differ after every commit. */
  byte[] commit() throws SystemException {
    byte[] both = Arrays.copyOf(file.read(0, META_BYTES), 2 * META_BYTES);
    ByteBuffer metas = wrap(both);
    int pageSize = metas.getInt(META_PAGE_SIZE);
    if (isPageSize(pageSize)) {
      metas.put(META_BYTES, file.read(pageSize, META_BYTES));
    }
    return both;
  }

  /** Returns the keys of a bucket as of a {@link #commit}, which are none if there is no bucket. */
  Set<BytePath> keys(byte[] commit, BytePath bucket) throws SystemException, DamagedException {
    // With one meta page bad, there is no telling whether the other is the newer.
    ByteBuffer first = checkedMeta(part(wrap(commit), 0, META_BYTES));
    ByteBuffer second = checkedMeta(part(wrap(commit), META_BYTES, META_BYTES));
    ByteBuffer meta =
        first.getLong(META_TRANSACTION) > second.getLong(META_TRANSACTION) ? first : second;
    Set<BytePath> keys = new HashSet<>();
    for (Entry entry : entries(meta, node(meta, meta.getLong(META_ROOT)))) {
      if (entry.key().equals(bucket)) {
        for (Entry inner : entries(meta, rootOf(meta, entry))) {
          keys.add(inner.key());
        }
      }
    }
    return keys;
  }

  private static ByteBuffer checkedMeta(ByteBuffer meta) throws DamagedException {
    require(
        meta.getInt(META_MAGIC) == MAGIC && meta.getInt(META_VERSION) == VERSION,
        "a meta page is not that of bolt's format 2");
    long hash = 0xcbf29ce484222325L; // FNV-1a
    for (int at = META_MAGIC; at < META_CHECKSUM; at++) {
      hash = (hash ^ (meta.get(at) & 0xff)) * 0x100000001b3L;
    }
    require(hash == meta.getLong(META_CHECKSUM), "a meta page fails its checksum");
    require(isPageSize(meta.getInt(META_PAGE_SIZE)), "its page size is impossible");
    return meta;
  }

  private static boolean isPageSize(int size) {
    return SMALLEST_PAGE <= size && size <= MOST_NODE_BYTES;
  }

  private ByteBuffer rootOf(ByteBuffer meta, Entry bucket)
      throws SystemException, DamagedException {
    require(bucket.isBucket(), "a value stands in place of the bucket");
    ByteBuffer value = bucket.value();
    long root = part(value, 0, BUCKET_HEADER_BYTES).getLong(0);
    return root != 0
        ? node(meta, root)
        : part(value, BUCKET_HEADER_BYTES, value.limit() - BUCKET_HEADER_BYTES);
  }

  /** Returns the entries of a tree in order. */
  private List<Entry> entries(ByteBuffer meta, ByteBuffer root)
      throws SystemException, DamagedException {
    List<Entry> entries = new ArrayList<>();
    Set<Long> seen = new HashSet<>();
    Deque<Long> waiting = new ArrayDeque<>();
    for (ByteBuffer node = root; ; node = node(meta, waiting.pop())) {
      int type = part(node, 0, HEADER_BYTES).getShort(PAGE_TYPE);
      int count = Short.toUnsignedInt(node.getShort(PAGE_ELEMENTS));
      require(type == LEAF || (type == BRANCH && count > 0), "a page is neither branch nor leaf");
      for (int index = 0; index < count; index++) {
        if (type == LEAF) {
          append(entries, leafEntry(node, HEADER_BYTES + index * ELEMENT_BYTES));
        } else {
          int fromEnd = HEADER_BYTES + (count - 1 - index) * ELEMENT_BYTES;
          long child = part(node, fromEnd, ELEMENT_BYTES).getLong(BRANCH_CHILD);
          require(seen.add(child), "a page has two parents");
          waiting.push(child);
        }
      }
      if (waiting.isEmpty()) {
        return entries;
      }
    }
  }

  /** These pages have no checksum, so the order of the keys is all there is to check. */
  private static void append(List<Entry> entries, Entry next) throws DamagedException {
    byte[] previous =
        entries.isEmpty() ? new byte[0] : entries.get(entries.size() - 1).key().bytes();
    require(Arrays.compareUnsigned(previous, next.key().bytes()) < 0, "its keys are out of order");
    entries.add(next);
  }

  private static Entry leafEntry(ByteBuffer leaf, int at) throws DamagedException {
    ByteBuffer element = part(leaf, at, ELEMENT_BYTES);
    long keyAt = at + Integer.toUnsignedLong(element.getInt(LEAF_KEY_OFFSET));
    ByteBuffer key = part(leaf, keyAt, element.getInt(LEAF_KEY_SIZE));
    byte[] name = new byte[key.limit()];
    key.get(name);
    return new Entry(
        BytePath.of(name),
        (element.getInt(LEAF_FLAGS) & IS_BUCKET) != 0,
        part(leaf, keyAt + name.length, element.getInt(LEAF_VALUE_SIZE)));
  }

  /** Reads a page, with the overflow pages that follow it. */
  private ByteBuffer node(ByteBuffer meta, long id) throws SystemException, DamagedException {
    int pageSize = meta.getInt(META_PAGE_SIZE);
    long pages = Math.min(meta.getLong(META_PAGES), Long.MAX_VALUE / pageSize);
    require(2 <= id && id < pages, "it names a page that it does not have");
    ByteBuffer page = read(id * pageSize, pageSize);
    require(page.getLong(PAGE_ID) == id, "a page is not where it belongs");
    long bytes = (1 + Integer.toUnsignedLong(page.getInt(PAGE_OVERFLOW))) * pageSize;
    require(bytes <= MOST_NODE_BYTES, "a page is impossibly long");
    return bytes == pageSize ? page : read(id * pageSize, (int) bytes);
  }

  private ByteBuffer read(long offset, int length) throws SystemException, DamagedException {
    byte[] bytes = file.read(offset, length);
    require(bytes.length == length, "it is cut short");
    return wrap(bytes);
  }

  private static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  private static ByteBuffer part(ByteBuffer whole, long from, int length) throws DamagedException {
    require(length >= 0 && from + length <= whole.limit(), "an entry runs out of its page");
    return whole.slice((int) from, length).order(ByteOrder.nativeOrder());
  }

  private static void require(boolean holds, String fault) throws DamagedException {
    if (!holds) {
      throw new DamagedException(fault);
    }
  }
}
