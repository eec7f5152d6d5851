package sandboxgc.internal.host;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.TreeSize;

/**
 * The count of one tree's own files. A file with several hard links is only noted, in 16 bytes for
 * each name, and counted when trees are added up: only then is it known where its other names are.
 */
public final class FileTally {
  // A word holds a file's 512-byte blocks above its number of links.
  private static final int LINK_BITS = 20;
  private static final int MOST_LINKS = (1 << LINK_BITS) - 1;
  private static final int BLOCK = 512;

  /**
   * Several trees together.
   *
   * @param bytes of each, in their order; a file that several share counts for the first
   * @param freeableBytes what removing all of them would free
   */
  public record Sum(List<Long> bytes, long freeableBytes, long freeableInodes) {}

  /** The names of files with several links, on one device. */
  private static final class Linked {
    /** For each name, the inode and then its blocks and links. */
    private long[] words = new long[8];

    private int used;

    void add(FileStatus file) {
      if (used == words.length) {
        words = Arrays.copyOf(words, used + used / 4 * 2);
      }
      words[used++] = file.inode();
      words[used++] =
          ((file.allocated() / BLOCK) << LINK_BITS) | Math.min(file.links(), MOST_LINKS);
    }

    int names() {
      return used / 2;
    }

    long inode(int name) {
      return words[2 * name];
    }

    int links(int name) {
      return (int) (words[2 * name + 1] & MOST_LINKS);
    }

    long bytes(int name) {
      return (words[2 * name + 1] >>> LINK_BITS) * BLOCK;
    }
  }

  private final Map<Long, Linked> linkedByDevice = new HashMap<>(2);
  private final Map<Integer, long[]> bytesByOwner = new HashMap<>(2);
  private long entries;
  private long singleBytes;
  private long singles;
  private long directoryBytes;
  private @Nullable Integer topOwner;
  private @Nullable BytePath unread;
  // Most files have the owner of the one before, which saves a look-up.
  private int lastOwner;
  private long @Nullable [] bytesOfLastOwner;

  /**
   * Counts a tree in one walk, which the visitor sees too. If that ends it, the count is partial.
   */
  public static FileTally of(OpenTree tree, Predicate<FileStatus> visitor, Heartbeat heartbeat)
      throws SystemException {
    FileTally tally = new FileTally();
    FileStatus status = tree.ownFiles().status();
    Directory top = tree.ownFiles().top();
    if (status != null) {
      tally.count(status);
      tally.topOwner = tree.top() == null ? null : status.owner();
    }
    if (top != null) {
      // The files beneath a mount are on the parent's filesystem.
      heartbeat.inside("measure", tree.isMountPoint() ? tree.path().parent() : tree.path());
      top.walk(
          file -> {
            tally.count(file);
            return visitor.test(file);
          },
          directory -> tally.unread = directory,
          heartbeat);
    }
    return tally;
  }

  private void count(FileStatus file) {
    entries++;
    if (bytesOfLastOwner == null || file.owner() != lastOwner) {
      lastOwner = file.owner();
      bytesOfLastOwner = bytesByOwner.computeIfAbsent(lastOwner, any -> new long[1]);
    }
    bytesOfLastOwner[0] += file.allocated();
    if (file.isDirectory() || file.links() <= 1) {
      singles++;
      singleBytes += file.allocated();
      directoryBytes += file.isDirectory() ? file.allocated() : 0;
    } else {
      linkedByDevice.computeIfAbsent(file.device(), any -> new Linked()).add(file);
    }
  }

  public long entries() {
    return entries;
  }

  /** Returns the size of its directories, and of its files that have only one name. */
  public long singleBytes() {
    return singleBytes;
  }

  /** Returns one of the directories whose content is not counted, for lack of rights, or null. */
  public @Nullable BytePath unread() {
    return unread;
  }

  /** Returns the owner of the top, or null if that is no directory or a mount covers it. */
  public @Nullable Integer topOwner() {
    return topOwner;
  }

  /** Returns the user whose files take more than half of the space, or null. */
  public @Nullable Integer mainOwner() {
    long all = bytesByOwner.values().stream().mapToLong(bytes -> bytes[0]).sum();
    return bytesByOwner.entrySet().stream()
        .filter(owner -> owner.getValue()[0] > all / 2)
        .map(Map.Entry::getKey)
        .findAny()
        .orElse(null);
  }

  /** Returns the size of this tree alone. */
  public TreeSize size() {
    Map<Long, NameCount> names = NameCount.byDevice(List.of(this));
    Sum sum = sum(List.of(this), names);
    Map<Long, TreeSize.Links> shared = new HashMap<>();
    linkedByDevice.forEach(
        (device, linked) -> {
          NameCount count = requireNonNull(names.get(device));
          for (int name = 0; name < linked.names(); name++) {
            int seen = count.met(linked.inode(name));
            if (seen < linked.links(name)) {
              // The subvolumes of a btrfs repeat inode numbers.
              shared.put(
                  linked.inode(name) ^ Long.reverse(device),
                  new TreeSize.Links(seen, linked.links(name), linked.bytes(name)));
            }
          }
        });
    return new TreeSize(
        entries,
        sum.bytes().get(0),
        sum.freeableBytes(),
        sum.freeableInodes(),
        directoryBytes,
        shared);
  }

  public static Sum sum(List<FileTally> trees) {
    return sum(trees, NameCount.byDevice(trees));
  }

  private static Sum sum(List<FileTally> trees, Map<Long, NameCount> names) {
    List<Long> bytes = new ArrayList<>(trees.size());
    long freeableBytes = 0;
    long freeableInodes = 0;
    for (FileTally tree : trees) {
      long own = tree.singleBytes;
      freeableBytes += tree.singleBytes;
      freeableInodes += tree.singles;
      for (Map.Entry<Long, Linked> device : tree.linkedByDevice.entrySet()) {
        NameCount count = requireNonNull(names.get(device.getKey()));
        Linked linked = device.getValue();
        for (int name = 0; name < linked.names(); name++) {
          int seen = count.meet(linked.inode(name));
          own += seen == 1 ? linked.bytes(name) : 0;
          if (seen == linked.links(name)) {
            freeableBytes += linked.bytes(name);
            freeableInodes++;
          }
        }
      }
      bytes.add(own);
    }
    return new Sum(bytes, freeableBytes, freeableInodes);
  }

  /** How often each inode of one device has been met. A map of a million would take 80 MB. */
  private static final class NameCount {
    private final long[] inodes;
    private final int[] seen;

    private NameCount(List<Linked> lists) {
      inodes = new long[lists.stream().mapToInt(Linked::names).sum()];
      seen = new int[inodes.length];
      int next = 0;
      for (Linked list : lists) {
        for (int name = 0; name < list.names(); name++) {
          inodes[next++] = list.inode(name);
        }
      }
      Arrays.sort(inodes);
    }

    static Map<Long, NameCount> byDevice(List<FileTally> trees) {
      Map<Long, List<Linked>> lists = new HashMap<>();
      for (FileTally tree : trees) {
        tree.linkedByDevice.forEach(
            (device, list) -> lists.computeIfAbsent(device, any -> new ArrayList<>()).add(list));
      }
      Map<Long, NameCount> counts = new HashMap<>();
      lists.forEach((device, ofDevice) -> counts.put(device, new NameCount(ofDevice)));
      return counts;
    }

    /** Among equal numbers, the search always ends at the same one. */
    int meet(long inode) {
      return ++seen[Arrays.binarySearch(inodes, inode)];
    }

    int met(long inode) {
      return seen[Arrays.binarySearch(inodes, inode)];
    }
  }
}
