package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Plan;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * Notes what each tree to remove is while a plan is made, and withdraws those that differ when it
 * is applied. Thread-safe.
 */
public final class TreeIdentities {
  private static final char SEPARATOR = '#';
  private static final char BEFORE_MOUNT = '+';
  private static final String BEFORE_TMPFS = "~";

  private final boolean planning;
  private final Map<BytePath, String> identities = new ConcurrentHashMap<>();
  private final Set<BytePath> foundUnwritten = ConcurrentHashMap.newKeySet();

  private TreeIdentities(boolean planning) {
    this.planning = planning;
  }

  /** Returns one that notes. */
  public static TreeIdentities forPlanning() {
    return new TreeIdentities(true);
  }

  /** Returns one that compares. */
  public static TreeIdentities of(Plan plan) {
    TreeIdentities planned = new TreeIdentities(false);
    plan.trees().forEach(tree -> planned.identities.put(tree.path(), tree.identity()));
    return planned;
  }

  /** Returns what a plan says of a tree: which directory it is, and when its files were written. */
  public static String identityOf(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return tree.parent().fingerprint(tree.path().name()).toString()
        + SEPARATOR
        + digest(tree, heartbeat)
        + BEFORE_TMPFS
        + String.join(BEFORE_TMPFS, tmpfsDigests(tree, heartbeat));
  }

  /** Returns what was noted of a tree, or null. */
  public @Nullable String noted(BytePath tree) {
    return identities.get(tree);
  }

  /**
   * Returns why a tree is not the one that was planned, or null. One that the plan does not have is
   * left to the quota.
   */
  @Nullable Verdict check(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    BytePath path = tree.path();
    String planned = identities.get(path);
    if (planned == null) {
      if (planning) {
        identities.put(path, identityOf(tree, heartbeat));
      }
      return null;
    }
    int end = Math.max(0, planned.lastIndexOf(SEPARATOR));
    if (!Fingerprint.parse(planned.substring(0, end))
        .matches(tree.parent().fingerprint(path.name()))) {
      return Verdict.kept(Reason.LIMIT, "it is not the directory that was in the plan");
    }
    // Once only: before a later attempt, the removal itself may have unmounted its top.
    if (!planning && !foundUnwritten.contains(path)) {
      if (!isUnwritten(planned.substring(end), tree, heartbeat)) {
        return Verdict.kept(Reason.YOUNG, "it was written to after the plan was made");
      }
      foundUnwritten.add(path);
    }
    return null;
  }

  /** An earlier run of the plan may have taken the tree's mounts. */
  private static boolean isUnwritten(String planned, OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    String[] then = planned.split(BEFORE_TMPFS, -1);
    String now = SEPARATOR + digest(tree, heartbeat);
    return (then[0].equals(now) || then[0].startsWith(now + BEFORE_MOUNT))
        // A plan of 0.2.0 says nothing of any tmpfs.
        && (then.length == 1 || List.of(then).containsAll(tmpfsDigests(tree, heartbeat)));
  }

  /** Returns a digest of the tree's own files, and then one of the mount that covers it, if any. */
  private static String digest(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    FileStatus file = tree.status();
    if (file != null && file.isRegularFile()) {
      return HexFormat.of().toHexDigits(hash(file.modified()));
    }
    String own = requireNonNullElse(tree.searchOwnFiles(top -> digest(top, heartbeat)), "");
    String mount = tree.searchMount(top -> digest(top, heartbeat), heartbeat);
    return mount == null ? own : own + BEFORE_MOUNT + mount;
  }

  /**
   * Sums up every mtime, in any order. The ctimes are left out, since the removal of another
   * planned tree changes those of shared files.
   */
  private static String digest(Directory top, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("look for changes in", top.path());
    LongAdder sum = new LongAdder();
    sum.add(hash(top.status().modified()));
    top.walk(
        file -> {
          sum.add(hash(file.modified()));
          return true;
        },
        heartbeat);
    return HexFormat.of().toHexDigits(sum.sum());
  }

  /** Returns one for each tmpfs of the tree's own that is not empty. */
  private static List<String> tmpfsDigests(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    List<String> digests = new ArrayList<>(0);
    tree.searchOwnTmpfs(
        (top, way) -> {
          if (!top.list(false, any -> true, heartbeat).isEmpty()) {
            digests.add(digest(top, heartbeat));
          }
          return null;
        });
    return digests;
  }

  private static long hash(Instant time) {
    return new SplittableRandom(time.getEpochSecond() * 1_000_000_000 + time.getNano()).nextLong();
  }
}
