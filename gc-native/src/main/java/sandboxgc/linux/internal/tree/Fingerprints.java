package sandboxgc.linux.internal.tree;

import java.time.Instant;
import java.util.HexFormat;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Stat;

/** Takes a file's {@link Fingerprint}. */
final class Fingerprints {
  private static final int OPEN_TREE_CLONE = 1;
  private static final int MOST_HANDLE_BYTES = 128;
  private static final int HANDLE_HEADER = 8;
  private static final int MOUNT_ID_OFFSET = 200;

  private Fingerprints() {}

  static Fingerprint of(Lookup lookup, Descriptor parent, BytePath name) throws SystemException {
    BytePath path = parent.path().resolve(name);
    long opened = lookup.within(parent.number(), CallBuffers.get().path(name), Flags.O_PATH);
    if (!Call.is(opened, Errno.EXDEV)) {
      return of(opened, path, false);
    }
    // A private copy of the parent's mount, without the mounts on it, shows the directory beneath.
    long copy =
        Call.OPEN_TREE.invoke(
            parent.number(),
            CallBuffers.get().path(""),
            OPEN_TREE_CLONE | Flags.AT_EMPTY_PATH | Flags.O_CLOEXEC);
    if (copy < 0) {
      return of(Lookup.pin(parent.number(), name, 0), path, true);
    }
    try (Descriptor bare = new Descriptor(copy, parent.path())) {
      return of(Lookup.pin(bare.number(), name, 0), path, false);
    }
  }

  private static Fingerprint of(long opened, BytePath path, boolean mounted)
      throws SystemException {
    try (Descriptor file = new Descriptor(opened, path)) {
      Stat stat = CallBuffers.get().stat();
      Call.check(stat.load(file.number(), mounted ? Flags.AT_STATX_DONT_SYNC : 0), "examine", path);
      FileStatus status = stat.toStatus();
      Instant born = status.born();
      return new Fingerprint(
          (mounted ? "mounted " : "") + Long.toUnsignedString(status.inode()),
          born == null ? "" : stamp(born),
          handle(file),
          stamp(status.changed()));
    }
  }

  private static String stamp(Instant time) {
    return time.getEpochSecond() + "." + time.getNano();
  }

  private static String handle(Descriptor file) {
    Buffer handle = CallBuffers.get().structure();
    handle.zeroed(1).putInt(0, MOST_HANDLE_BYTES);
    long result =
        Call.NAME_TO_HANDLE_AT.invoke(
            file.number(),
            CallBuffers.get().path(""),
            handle.address(),
            handle.address() + MOUNT_ID_OFFSET,
            Flags.AT_EMPTY_PATH);
    return result < 0
        ? ""
        : HexFormat.of()
            .formatHex(handle.copy(HANDLE_HEADER, HANDLE_HEADER + handle.bytes().getInt(0)));
  }
}
