package sandboxgc.internal.execute;

import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.MountPointMove;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;

/**
 * Moves a tree that has no mounts left but its own tmpfs into a new {@link AsideDirectory}, in
 * place of deleting it.
 */
final class SettingAside {
  private SettingAside() {}

  /** Takes a tree that is locked. If this fails, the tree is where it was. */
  static Verdict move(
      OpenTree tree, BytePath asideName, Host host, boolean clearsImmutable, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("set aside", tree.path());
    Directory top = tree.top();
    if (top != null && clearsImmutable) {
      top.clearImmutable();
    }
    Directory parent = tree.parent();
    BytePath name = tree.path().name();
    try {
      parent.makePrivateDirectory(asideName);
    } catch (SystemException failure) {
      return failure.verdict().about("it could not be set aside");
    }
    try (Directory aside = parent.child(asideName)) {
      if (!AsideDirectory.isOurs(aside, host.userId())) {
        return AsideDirectory.notOurs(
            "a directory that the collector makes in "
                + parent.path()
                + " is not its alone, as where root is squashed");
      }
      if (tree.isMountPoint()) {
        MountPointMove.move(host, parent, name, aside, heartbeat);
      } else {
        parent.move(name, aside);
      }
      if (top != null && isAnother(top, aside, name)) {
        aside.move(name, parent);
        return Verdict.failed(Reason.BUSY, tree.path() + " was replaced meanwhile");
      }
      return Verdict.of(
          Outcome.SET_ASIDE,
          "restore can bring it back until "
              + Times.exact(AsideDirectory.describe(aside.path().resolve(name), null).until())
              + ", unless a sweep needs room or has a shorter grace");
    } catch (SystemException failure) {
      Verdict why =
          failure.errno() == Errno.EPERM && top != null && top.isImmutable()
              ? Verdict.failed(
                  Reason.IMMUTABLE,
                  tree.path()
                      + " is immutable or append-only"
                      + (clearsImmutable ? "" : "; see --clear-immutable"))
              : failure.verdict();
      return why.about("it could not be set aside");
    } finally {
      removeIfEmpty(parent, asideName);
    }
  }

  /** Returns whether something else took the tree's name just before the move, and was moved. */
  private static boolean isAnother(Directory top, Directory aside, BytePath name) {
    try {
      // A fresh status, because overlayfs copies a directory up when it is renamed.
      return !top.status().isSameFile(aside.status(name));
    } catch (SystemException unknown) {
      // The move has happened and must be reported. The tree is judged again before its deletion.
      return false;
    }
  }

  private static void removeIfEmpty(Directory parent, BytePath name) {
    try {
      parent.removeEmptyDirectory(name);
    } catch (SystemException notEmpty) {
      // The tree is in it.
    }
  }
}
