package sandboxgc.linux.internal.mount;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;

/**
 * A sandbox that no job has run in yet, while it gets its volumes and its owner. Inside it, no link
 * is followed and no mount is crossed.
 */
public final class NewSandbox implements AutoCloseable {
  private static final long MS_BIND = 1 << 12;
  private static final long MS_PRIVATE = 1 << 18;
  private static final int FLAGS = Flags.O_PATH | Flags.O_DIRECTORY;

  private final Lookup lookup = Lookup.probe();
  private final Descriptor top;
  private final int user;
  private final int group;

  /** Takes the ids of its future owner; -1 leaves an id unchanged. */
  public NewSandbox(BytePath path, int user, int group) throws SystemException {
    this.user = user;
    this.group = group;
    top = lookup.directory(path);
  }

  /**
   * Binds a directory or a file, without the mounts in it, so that no mount spreads either way.
   *
   * @param target a relative path without dots, which is made
   */
  public void bind(BytePath source, BytePath target) throws SystemException {
    try (Descriptor volume = Descriptor.open(source, Flags.O_PATH)) {
      bind(volume, top, target.components());
    }
  }

  private void bind(Descriptor volume, Descriptor parent, List<BytePath> names)
      throws SystemException {
    BytePath name = names.get(0);
    if (names.size() > 1) {
      try (Descriptor next = directory(parent, name)) {
        handOver(next);
        bind(volume, next, names.subList(1, names.size()));
      }
      return;
    }
    try (Descriptor point =
        volume.status().isDirectory() ? directory(parent, name) : file(parent, name)) {
      CallBuffers buffers = CallBuffers.get();
      long from = buffers.secondPath(BytePath.of(Descriptor.magicLink(volume.number())));
      long to = buffers.path(Descriptor.magicLink(point.number()));
      Call.check(Call.MOUNT.invoke(from, to, 0, MS_BIND, 0), "bind", volume.path());
    }
    try (Descriptor bound =
        new Descriptor(Lookup.pin(parent.number(), name, 0), parent.path().resolve(name))) {
      long link = CallBuffers.get().path(Descriptor.magicLink(bound.number()));
      Call.check(Call.MOUNT.invoke(0, link, 0, MS_PRIVATE, 0), "stop the propagation of", bound);
    }
  }

  private Descriptor directory(Descriptor parent, BytePath name) throws SystemException {
    BytePath path = parent.path().resolve(name);
    long made = Call.MKDIRAT.invoke(parent.number(), CallBuffers.get().path(name), 0755);
    if (!Call.is(made, Errno.EEXIST)) {
      Call.check(made, "create", path);
    }
    return new Descriptor(
        lookup.within(parent.number(), CallBuffers.get().path(name), FLAGS), path);
  }

  private static Descriptor file(Descriptor parent, BytePath name) throws SystemException {
    int flags = Flags.O_CREAT | Flags.O_EXCL | Flags.O_CLOEXEC;
    return new Descriptor(
        Call.OPENAT.invoke(parent.number(), CallBuffers.get().path(name), flags, 0600),
        parent.path().resolve(name));
  }

  /** Gives it to its owner. This comes last, so that nobody else can change it before. */
  public void handOver() throws SystemException {
    handOver(top);
  }

  private void handOver(Descriptor directory) throws SystemException {
    long empty = CallBuffers.get().path("");
    Call.check(
        Call.FCHOWNAT.invoke(directory.number(), empty, user, group, Flags.AT_EMPTY_PATH),
        "change the owner of",
        directory);
  }

  @Override
  public void close() {
    top.close();
  }
}
