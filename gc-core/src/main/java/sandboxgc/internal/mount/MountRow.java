package sandboxgc.internal.mount;

import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * One row of mountinfo.
 *
 * @param device the number of the superblock, as MAJOR:MINOR
 * @param source the directory of the filesystem that the mount shows
 * @param sourceName what was mounted, as given to mount(2)
 * @param peerGroup its {@code shared:} group, or 0
 * @param master the group that it is a slave of, or 0
 * @param dominator the nearest visible group that it receives from, or 0
 * @param superOptions the filesystem's own options, still escaped
 */
public record MountRow(
    int id,
    int parentId,
    String device,
    Location source,
    BytePath target,
    boolean readOnly,
    boolean noAccessTimes,
    int peerGroup,
    int master,
    int dominator,
    String type,
    BytePath sourceName,
    String superOptions) {
  private static final Set<String> LOCAL_TYPES =
      Set.of(
          "bcachefs",
          "btrfs",
          "devtmpfs",
          "erofs",
          "ext2",
          "ext3",
          "ext4",
          "f2fs",
          "nsfs",
          "overlay",
          "ramfs",
          "rootfs",
          "squashfs",
          "tmpfs",
          "vfat",
          "xfs",
          "zfs");

  private static final Set<String> NETWORK_TYPES =
      Set.of(
          "9p",
          "afs",
          "beegfs",
          "ceph",
          "cifs",
          "fuse.ceph-fuse",
          "fuse.glusterfs",
          "gfs2",
          "gpfs",
          "lustre",
          "nfs",
          "nfs4",
          "ocfs2",
          "panfs",
          "pvfs2",
          "smb3",
          "wekafs");

  /** Returns whether other nodes may have the filesystem mounted too. */
  public boolean isNetwork() {
    return NETWORK_TYPES.contains(type);
  }

  /** Returns the value of one of the filesystem's options: empty for a switch, null if not set. */
  public @Nullable String option(String name) {
    return option(superOptions, name);
  }

  static @Nullable String option(String options, String name) {
    for (String option : options.split(",", -1)) {
      if (option.equals(name) || option.startsWith(name + "=")) {
        return option.substring(Math.min(option.length(), name.length() + 1));
      }
    }
    return null;
  }

  /** Returns whether an access to its files might wait for a server that never answers. */
  public boolean mayHang() {
    return !LOCAL_TYPES.contains(type);
  }

  /**
   * Returns whether it may hold files of other mounts open: as layers, as an image, or in its
   * server.
   */
  boolean isBuiltOnFiles() {
    return type.equals("overlay")
        || type.equals("erofs")
        || type.startsWith("fuse")
        || sourceName.text().startsWith("/dev/loop");
  }

  /** Returns whether the directory or file that was bound has since been deleted. */
  public boolean sourceDeleted() {
    return source.path().text().endsWith("//deleted");
  }

  /**
   * Returns the directories that an overlay is built on, as they were written when it was mounted.
   */
  public List<BytePath> layers() {
    return type.equals("overlay") ? OverlayLayers.of(superOptions) : List.of();
  }

  /** Returns the {@link #layers}, and any other path that their names may have meant. */
  public List<BytePath> possibleLayers() {
    return type.equals("overlay")
        ? Stream.concat(layers().stream(), OverlayLayers.asWritten(superOptions).stream())
            .distinct()
            .toList()
        : List.of();
  }

  /** Returns the one of the {@link #layers} that takes the writes, or null. */
  public @Nullable BytePath upperLayer() {
    return type.equals("overlay") ? OverlayLayers.single("upperdir", superOptions) : null;
  }

  /** Returns the one of the {@link #layers} that is the overlay's scratch space, or null. */
  public @Nullable BytePath workLayer() {
    return type.equals("overlay") ? OverlayLayers.single("workdir", superOptions) : null;
  }

  /** Returns whether the filesystem's number is made up, and not that of a block device. */
  public boolean hasAnonymousDevice() {
    return device.startsWith("0:");
  }

  /**
   * Returns whether the filesystem has this number: the major in the upper half, the minor below.
   */
  public boolean isOn(long number) {
    return device.equals((number >>> 32) + ":" + (int) number);
  }
}
