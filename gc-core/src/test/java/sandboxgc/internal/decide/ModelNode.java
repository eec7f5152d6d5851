package sandboxgc.internal.decide;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Policy;

/**
 * A {@link Scene} in memory: two roots on one disk. It answers questions. To the planner, two
 * tables for one path are two roots whose sandboxes may lie in each other.
 */
final class ModelNode {
  static final Instant NOW = Instant.parse("2030-01-02T12:00:00Z");
  static final BytePath ROOT = BytePath.of("/jobs");
  static final BytePath OTHER_ROOT = BytePath.of("/builds");
  static final String DISK = "8:1";

  private static final Policy PLAIN = Policy.of(Known.tenHours().build());

  /** Their order is not that of their ages. */
  private static final List<String> NAMES = List.of("one", "two", "three", "four", "five");

  final List<Dir> dirs = new ArrayList<>();
  final List<Dir> jobs = new ArrayList<>();
  final Root.Builder rules = Known.tenHours();
  final Root root;
  final Policy policy;
  private final Policy ofOtherRoot;
  boolean areRootsAlike = true;
  UnaryOperator<Root.Builder> otherRootLacks = UnaryOperator.identity();
  SweptRoot.Garbage elsewhere = SweptRoot.Garbage.NONE;
  boolean hasOtherRootGrace = true;
  DiskUsage usageAtFirst = new DiskUsage(5_000_000, 10_000_000, 500_000, 1_000_000);
  private final DiskUsage withoutSandboxes;

  ModelNode(Scene scene) {
    scene.settings().forEach(setting -> setting.change.accept(this));
    root = rules.build();
    policy = Policy.of(root);
    ofOtherRoot = Policy.of(otherRootLacks.apply(rules).build());
    for (Scene.Job job : scene.jobs()) {
      int place = jobs.size();
      jobs.add(new Dir(this, NAMES.get(place), hoursAgo((job.isOld() ? 30 : 6) - place)));
    }
    for (int i = 0; i < jobs.size(); i++) {
      for (Trait trait : scene.jobs().get(i).traits().stream().sorted().toList()) {
        trait.change.accept(jobs.get(i));
      }
    }
    // Of two nested trees, only the outer is mounted. The rest is for the scenes on the kernel.
    for (Dir dir : dirs) {
      dir.mounted.removeIf(any -> dir.outer != null);
      dir.mounted.replaceAll(other -> other.outer != null ? other.outer : other);
    }
    dirs.forEach(Dir::find);
    withoutSandboxes = plus(usageAtFirst, -1, dir -> true);
  }

  static Instant hoursAgo(int hours) {
    return NOW.minusSeconds(3600L * hours);
  }

  Dir at(BytePath path) {
    for (Dir dir : dirs) {
      if (dir.path().equals(path)) {
        return dir;
      }
    }
    throw new AssertionError(path);
  }

  List<Dir> where(Predicate<Dir> wanted) {
    List<Dir> found = new ArrayList<>(dirs);
    found.removeIf(wanted.negate());
    return found;
  }

  DiskUsage usage() {
    return usageWith(dir -> !dir.isGone);
  }

  DiskUsage usageWith(Predicate<Dir> isThere) {
    return plus(withoutSandboxes, 1, isThere);
  }

  private DiskUsage plus(DiskUsage base, int sign, Predicate<Dir> isThere) {
    long bytes = 0;
    long inodes = 0;
    boolean hasLinkedFile = where(dir -> dir.isHardLinked).size() == 1;
    for (Dir dir : where(isThere)) {
      boolean hasOwnFile = !dir.isHardLinked && dir.fileBytes > 0;
      bytes += Dir.OWN_BYTES + (hasOwnFile ? dir.fileBytes : 0);
      inodes += hasOwnFile ? 2 : 1;
      hasLinkedFile |= dir.isHardLinked;
    }
    return hasLinkedFile
        ? base.less(-sign * (bytes + Dir.BYTES - Dir.OWN_BYTES), -sign * (inodes + 1))
        : base.less(-sign * bytes, -sign * inodes);
  }

  Policy policyOf(Dir dir) {
    return !hasSettings(dir) ? PLAIN : dir.root.equals(ROOT) ? policy : ofOtherRoot;
  }

  private boolean hasSettings(Dir dir) {
    return areRootsAlike || dir.root.equals(ROOT);
  }

  /** What was set aside under a root that has no grace now keeps the one that it got. */
  Duration graceOf(Dir dir) {
    return hasSettings(dir) && root.grace() != null && (hasOtherRootGrace || dir.root.equals(ROOT))
        ? root.grace()
        : dir.setAsideAt != null ? Duration.ofHours(2) : Duration.ZERO;
  }

  /** Returns the confirmed plan, or null if nobody has narrowed it. */
  @Nullable Map<BytePath, Result> approved() {
    if (dirs.stream().allMatch(dir -> dir.approved == Action.DELETE)) {
      return null;
    }
    Map<BytePath, Result> rows = new HashMap<>();
    for (Dir dir : where(one -> one.approved != null)) {
      rows.put(
          dir.path(), Verdict.of(Outcome.WOULD_REMOVE, "").on(dir.path()).with(dir.approved, null));
    }
    return rows;
  }

  /** Returns what a sweep finds, with nothing read yet. */
  List<Sandbox> find() {
    Map<BytePath, SweptRoot> roots = new HashMap<>();
    List<Sandbox> found = new ArrayList<>();
    dirs.forEach(Dir::find);
    for (Dir dir : where(one -> !one.isGone)) {
      List<Dir> members = membersOf(dir);
      if (!members.get(0).equals(dir)
          || !(dir.isSandbox()
              || dir.isSetAsidePart()
              || (dir.due != null && !dir.due.isAfter(NOW)))) {
        continue;
      }
      List<Tree> trees = new ArrayList<>();
      members.forEach(one -> trees.add(new Tree(one.path(), one.state, Tree.Role.MEMBER)));
      for (Dir around :
          dir.outer == null || dir.outer.setAsideAt != null
              ? List.<Dir>of()
              : dir.setAsideAt != null ? List.of(dir.outer) : membersOf(dir.outer)) {
        Tree.Role role =
            around.contains(dir) ? Tree.Role.ENCLOSING : Tree.Role.COMPANION_OF_ENCLOSING;
        trees.add(new Tree(around.path(), around.state, role));
      }
      found.add(
          new Sandbox(
              dir.path(),
              !dir.isSandbox()
                  ? Sandbox.Kind.NAMED
                  : dir.state == Tree.State.TRASH ? Sandbox.Kind.LEFT : Sandbox.Kind.MATCHED,
              trees,
              roots.computeIfAbsent(
                  dir.root, any -> new SweptRoot(policyOf(dir), DISK, usage(), NOW, elsewhere)),
              DISK,
              graceOf(dir),
              dir.setAsideAt,
              null));
    }
    found.sort(Comparator.comparing(Sandbox::name));
    return found;
  }

  List<Dir> membersOf(Dir dir) {
    return where(one -> !one.isGone && one.main.equals(dir.main) && one.state == dir.state);
  }

  /** Returns the tree with the answer, as {@code TreeReader} does. */
  Tree read(Sandbox sandbox, Tree tree, Question question, Instant youngAfter) {
    Dir dir = at(tree.path());
    boolean hasLeft = dir.isGone || dir.state != tree.state();
    if (dir.isUnreadable && !hasLeft) {
      return tree.failed(Verdict.failed(Reason.IO, "unreadable"));
    }
    return switch (question) {
      case PRESENCE ->
          tree.with(
              question, hasLeft ? new Tree.Presence(Verdict.ABSENT, false) : Tree.Presence.THERE);
      case DEADLINES -> tree.with(question, deadlines(dir));
      case AGE ->
          tree.with(
              question,
              tree.age() == null
                  ? new Tree.Age(new TreeTimes(dir.top, dir.arrived, TreeTimes.Use.CHANGED), false)
                  : new Tree.Age(
                      new TreeTimes(
                          dir.written, dir.touched(), TreeTimes.Use.CHANGED, dir.fileUsed()),
                      !dir.touched().isAfter(youngAfter)));
      case OTHER_TABLE ->
          tree.with(question, holdsOtherTable(dir) ? Verdict.kept(Reason.EXCLUDED, "") : null);
      case OWNER -> tree.with(question, dir.group);
      case SIZE -> tree.with(question, size(dir));
      case IMPORTERS -> {
        Map<BytePath, Verdict> importers = new HashMap<>();
        for (Dir other : where(one -> one.mounted.contains(dir))) {
          if (tree.isMember()
              || sandbox.trees().stream().noneMatch(own -> own.path().equals(other.path()))) {
            importers.put(other.path(), Verdict.kept(Reason.EXPORTED, "mounted in " + other));
          }
        }
        yield tree.with(question, importers);
      }
      default -> {
        Verdict hold = dir.holds.get(question);
        boolean isUnderWay = hold != null && hold.reason() == Reason.LOCKED;
        yield (isUnderWay ? tree.with(Question.UNDER_WAY, true) : tree).with(question, hold);
      }
    };
  }

  boolean holdsOtherTable(Dir dir) {
    for (Dir inner : dir.due == null || dir.due.isAfter(NOW) ? dirs : List.<Dir>of()) {
      if (dir.equals(inner.outer) && inner.isSandbox() && !inner.isGone) {
        return true;
      }
    }
    return false;
  }

  private List<Tree.Deadline> deadlines(Dir dir) {
    List<Tree.Deadline> deadlines = new ArrayList<>(0);
    for (Dir other : where(one -> !one.isGone && (dir.contains(one) || one.contains(dir)))) {
      Tree.Deadline.Place place =
          other.equals(dir)
              ? Tree.Deadline.Place.OWN
              : dir.contains(other) ? Tree.Deadline.Place.INSIDE : Tree.Deadline.Place.ABOVE;
      if (other.due != null) {
        Tree.Deadline.Pull pull =
            other.isSetAsidePart() ? Tree.Deadline.Pull.GRACE : Tree.Deadline.Pull.ALLOWED;
        deadlines.add(new Tree.Deadline(other.path(), other.due, place, pull, null));
      }
    }
    return deadlines;
  }

  TreeSize size(Dir dir) {
    List<Dir> parts = where(one -> !one.isGone && dir.contains(one));
    long bytes = parts.stream().mapToLong(one -> Dir.OWN_BYTES + one.fileBytes).sum();
    long entries = parts.stream().mapToLong(one -> one.fileBytes > 0 ? 2 : 1).sum();
    long directories = parts.size() * Dir.OWN_BYTES;
    Dir linked = parts.stream().filter(one -> one.isHardLinked).findAny().orElse(null);
    int links =
        where(one -> one.isHardLinked).size() == 1
            ? 2
            : where(one -> one.isHardLinked && !one.isGone).size();
    return linked != null && links > 1
        ? new TreeSize(
            entries,
            bytes,
            bytes - linked.fileBytes,
            entries - 1,
            directories,
            Map.of(1L, new TreeSize.Links(1, links, linked.fileBytes)))
        : new TreeSize(entries, bytes, bytes, entries, directories, Map.of());
  }
}
