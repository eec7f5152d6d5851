package sandboxgc.linux.internal.tree;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.LoneHeartbeat;
import sandboxgc.internal.host.NameVisitor;
import sandboxgc.internal.host.Owner;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Verdict;

/** A {@link Directory} whose calls are made on an {@link OwnerThread}. */
record OwnersDirectory(OpenDirectory open, OwnerThread thread) implements Directory {
  /** The worker stays known to be inside the share, so that a hang there is remembered. */
  private static Heartbeat alone(Heartbeat worker) {
    return new LoneHeartbeat(worker, /* namesActivities= */ false);
  }

  @Override
  public BytePath path() {
    return open.path();
  }

  @Override
  public int mountId() throws SystemException {
    return open.mountId();
  }

  @Override
  public FileStatus status() throws SystemException {
    return thread.call(open::status);
  }

  @Override
  public @Nullable FileStatus status(BytePath name) throws SystemException {
    return thread.ask(() -> open.status(name));
  }

  @Override
  public @Nullable FileStatus fileStatus(BytePath name) throws SystemException {
    return thread.ask(() -> open.fileStatus(name));
  }

  @Override
  public List<Entry> nextEntries(Heartbeat heartbeat) throws SystemException {
    return thread.call(() -> open.nextEntries(alone(heartbeat)));
  }

  @Override
  public Fingerprint fingerprint(BytePath name) throws SystemException {
    return thread.call(() -> open.fingerprint(name));
  }

  @Override
  public Directory child(BytePath name) throws SystemException {
    return thread.in(thread.call(() -> open.child(name)));
  }

  @Override
  public Directory enter(BytePath name) throws SystemException {
    return thread.in(thread.call(() -> open.enter(name)));
  }

  @Override
  public @Nullable Directory withoutMounts() throws SystemException {
    Directory bare = open.withoutMounts();
    return bare == null ? null : thread.in(bare);
  }

  @Override
  public Owner owner() throws SystemException {
    return open.owner();
  }

  @Override
  public List<BytePath> list(BiPredicate<BytePath, Boolean> filter, Heartbeat heartbeat)
      throws SystemException {
    return thread.call(() -> open.list(filter, alone(heartbeat)));
  }

  @Override
  public boolean mayHaveName(NameTest filter, int levels, Heartbeat heartbeat)
      throws SystemException {
    return thread.call(() -> open.mayHaveName(filter, levels, alone(heartbeat)));
  }

  @Override
  public @Nullable BytePath walk(
      Predicate<FileStatus> visitor, Consumer<BytePath> denied, Heartbeat heartbeat)
      throws SystemException {
    return thread.ask(() -> open.walk(visitor, denied, alone(heartbeat)));
  }

  @Override
  public void walkNames(NameVisitor visitor, Heartbeat heartbeat) throws SystemException {
    run(() -> open.walkNames(visitor, alone(heartbeat)));
  }

  @Override
  public @Nullable Instant subvolumeCreated() throws SystemException {
    return thread.ask(open::subvolumeCreated);
  }

  @Override
  public DiskUsage usage() throws SystemException {
    return open.usage();
  }

  @Override
  public DiskUsage settledUsage(Heartbeat heartbeat) throws SystemException {
    return thread.call(() -> open.settledUsage(alone(heartbeat)));
  }

  @Override
  public @Nullable Errno writeError() throws SystemException {
    return thread.ask(open::writeError);
  }

  @Override
  public boolean tryLock() throws SystemException {
    return thread.call(open::tryLock);
  }

  @Override
  public void unlock() {
    open.unlock();
  }

  @Override
  public boolean hasLockedFile(BytePath name, boolean onServer) throws SystemException {
    return thread.call(() -> open.hasLockedFile(name, onServer));
  }

  @Override
  public void grantOwnerAccess() throws SystemException {
    run(open::grantOwnerAccess);
  }

  @Override
  public void setMode(int mode) throws SystemException {
    run(() -> open.setMode(mode));
  }

  @Override
  public boolean isImmutable() throws SystemException {
    return requireNonNull(thread.ask(open::isImmutable));
  }

  @Override
  public void clearImmutable() throws SystemException {
    run(open::clearImmutable);
  }

  @Override
  public void rename(BytePath from, BytePath to) throws SystemException {
    run(() -> open.rename(from, to));
  }

  @Override
  public void move(BytePath name, Directory to) throws SystemException {
    run(() -> open.move(name, to));
  }

  @Override
  public void makePrivateDirectory(BytePath name) throws SystemException {
    run(() -> open.makePrivateDirectory(name));
  }

  @Override
  public void removeEmptyDirectory(BytePath name) throws SystemException {
    run(() -> open.removeEmptyDirectory(name));
  }

  @Override
  public void touch() throws SystemException {
    run(open::touch);
  }

  @Override
  public void touch(BytePath name) throws SystemException {
    run(() -> open.touch(name));
  }

  @Override
  public BytePath link() throws SystemException {
    return open.link();
  }

  @Override
  public @Nullable Verdict unlink(BytePath name, Deletion deletion, Heartbeat heartbeat)
      throws SystemException {
    return thread.ask(() -> open.unlink(name, deletion, alone(heartbeat)));
  }

  @Override
  public @Nullable Verdict remove(
      BytePath name, Directory top, Deletion deletion, Heartbeat heartbeat) throws SystemException {
    return ((OwnersDirectory) top).removeFrom(open, name, deletion, heartbeat);
  }

  /** Deletes all in this directory, and its name in the parent if the owner may. */
  @Nullable Verdict removeFrom(
      OpenDirectory parent, BytePath name, Deletion deletion, Heartbeat heartbeat)
      throws SystemException {
    return thread.ask(() -> parent.remove(name, open, deletion, alone(heartbeat)));
  }

  @FunctionalInterface
  private interface Action {
    void run() throws SystemException;
  }

  private void run(Action action) throws SystemException {
    thread.call(
        () -> {
          action.run();
          return true;
        });
  }

  @Override
  public void close() {
    open.close();
  }
}
