package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.RemovedLinks;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.Verdict;

/** What each root's limit and budgets and each full disk stand at, as a plan takes sandboxes. */
final class Tally {
  /** The figures of one group. The two parts of a split sandbox share a name, and count once. */
  private static final class Account {
    final Map<BytePath, Integer> standing = new HashMap<>();
    final long mostBytes;
    long bytes;

    /** How many of its trees have each hard-linked file, which counts once. */
    private final Map<Long, Integer> holders = new HashMap<>(0);

    Account(@Nullable Long mostBytes) {
      this.mostBytes = requireNonNullElse(mostBytes, Long.MAX_VALUE);
    }

    boolean isOver() {
      return bytes > mostBytes;
    }

    void add(TreeSize tree) {
      bytes += tree.bytes();
      tree.shared()
          .forEach(
              (file, links) ->
                  bytes -= holders.merge(file, 1, Integer::sum) > 1 ? links.bytes() : 0);
    }

    void remove(TreeSize tree) {
      bytes -= tree.bytes();
      tree.shared()
          .forEach(
              (file, links) ->
                  bytes += holders.merge(file, -1, Integer::sum) > 0 ? links.bytes() : 0);
    }
  }

  /** A tree in an account, with the size that it has there. */
  private record Entry(Account account, TreeSize size) {}

  private final Map<Group, Account> accounts = new HashMap<>();

  /** What counts for each root's limit, and whether that has been removed already. */
  private final Map<SweptRoot, NavigableMap<BytePath, Boolean>> removed = new HashMap<>();

  private final Map<String, DiskUsage> usages = new HashMap<>();

  /** The trees whose bytes count against a budget. */
  private final Map<BytePath, Entry> sized = new HashMap<>();

  /** The outermost trees that have been deleted inside sandboxes. */
  private final NavigableMap<BytePath, TreeSize> freedParts = new TreeMap<>();

  /** See {@link #withhold}: the bytes of each tree, and the sandboxes that have each file. */
  private final Map<BytePath, Long> withheld = new HashMap<>();

  private final Map<Long, List<Sandbox>> withheldFor = new HashMap<>();

  private final RemovedLinks links = new RemovedLinks(Integer.MAX_VALUE);

  /** Follows the disks that are under pressure. */
  Tally(Map<String, Disk> disks) {
    disks.forEach(
        (name, disk) -> {
          if (disk.isUnderPressure()) {
            usages.put(name, disk.usage());
          }
        });
  }

  /** Returns whether this sandbox's fate can bear on another's, through a figure that is kept. */
  boolean follows(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return isOnFullDisk(sandbox)
        || hasLimit(sandbox)
        || (root != null && root.policy().hasBudget());
  }

  boolean followsAny() {
    return !accounts.isEmpty();
  }

  boolean isOnFullDisk(Sandbox sandbox) {
    return usages.containsKey(sandbox.disk());
  }

  static boolean hasLimit(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return root != null && root.policy().maxRemovals() != null;
  }

  static boolean hasSizeBudget(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return root != null
        && root.policy().maxSize() != null
        && sandbox.kind() == Sandbox.Kind.MATCHED;
  }

  /** Counts a sandbox against its root's budgets. What is set aside counts only by its size. */
  void add(Sandbox sandbox) {
    if (sandbox.kind() == Sandbox.Kind.MATCHED && follows(sandbox)) {
      Account account = accountOf(sandbox);
      for (Tree tree : sandbox.ofItsOwner().members()) {
        if (hasSizeBudget(sandbox) && tree.knows(Question.SIZE)) {
          enter(tree.path(), account, tree.size());
        }
      }
      if (sandbox.isPresent()) {
        account.standing.merge(sandbox.name(), 1, Integer::sum);
      }
    }
  }

  /** Counts a sandbox as having left its path. */
  void vacate(Sandbox sandbox) {
    if (sandbox.root() != null && sandbox.isPresent() && follows(sandbox)) {
      accountOf(sandbox)
          .standing
          .computeIfPresent(sandbox.name(), (any, n) -> n == 1 ? null : n - 1);
    }
  }

  /**
   * Counts a sandbox for {@code max-removals}. Trash and what is set aside do not count, and nor
   * does what was planned inside it, and now goes as a part of it.
   */
  void spend(Sandbox sandbox) {
    if (hasLimit(sandbox) && sandbox.isPresent()) {
      NavigableMap<BytePath, Boolean> spent = removedWith(sandbox);
      for (Tree tree : sandbox.members()) {
        below(spent, tree.path()).forEach(inner -> spent.remove(inner, false));
      }
      spent.merge(sandbox.name(), sandbox.ended() != null, Boolean::logicalOr);
    }
  }

  /** Counts a sandbox's files as deleted. The disk's figure may show that already. */
  void free(Sandbox sandbox, boolean isMeasured) {
    BytePath enclosing = sandbox.enclosing();
    for (Tree tree : follows(sandbox) ? sandbox.members() : List.<Tree>of()) {
      // Both can have a budget: a sandbox of one table may lie in that of another.
      strike(tree.path());
      if (enclosing != null && Ancestors.andSelf(tree.path()).anyMatch(freedParts::containsKey)) {
        continue;
      }
      TreeSize size = tree.size();
      for (BytePath inner : below(freedParts, tree.path())) {
        size = size.less(requireNonNull(freedParts.remove(inner)));
      }
      if (enclosing != null) {
        freedParts.put(tree.path(), tree.size());
        Entry outer = strike(enclosing);
        if (outer != null) {
          enter(enclosing, outer.account(), outer.size().less(size));
        }
      }
      if (isOnFullDisk(sandbox)) {
        relieve(sandbox.disk(), tree.path(), size, isMeasured);
      }
    }
  }

  private static List<BytePath> below(NavigableMap<BytePath, ?> trees, BytePath top) {
    List<BytePath> below = new ArrayList<>(0);
    for (BytePath at = trees.higherKey(top.resolve("\0"));
        at != null && at.startsWith(top);
        at = trees.higherKey(at)) {
      below.add(at);
    }
    return below;
  }

  /** Counts a sandbox as gone from its budget: no table finds it in a tree that is set aside. */
  void drop(Sandbox sandbox) {
    sandbox.members().forEach(tree -> strike(tree.path()));
  }

  private void enter(BytePath tree, Account account, TreeSize size) {
    account.add(size);
    sized.put(tree, new Entry(account, size));
  }

  private @Nullable Entry strike(BytePath tree) {
    Entry entry = sized.remove(tree);
    if (entry != null) {
      entry.account().remove(entry.size());
    }
    return entry;
  }

  /**
   * Has the directories of a sandbox count as freed only once one of its shared files does. Until
   * then, a plan can do without it and still meet its target.
   */
  void withhold(Sandbox sandbox) {
    for (Tree tree : sandbox.members()) {
      withheld.put(tree.path(), tree.size().freeableBytes());
      for (Long file : tree.size().shared().keySet()) {
        withheldFor.computeIfAbsent(file, any -> new ArrayList<>(1)).add(sandbox);
      }
    }
  }

  private void relieve(String disk, BytePath tree, TreeSize size, boolean isMeasured) {
    DiskUsage usage =
        usage(disk)
            .less(withheld.containsKey(tree) ? 0 : size.freeableBytes(), size.freeableInodes());
    for (Map.Entry<Long, TreeSize.Links> file : links.freedWith(size).entrySet()) {
      usage = usage.less(file.getValue().bytes(), 1);
      for (Sandbox holder : withheldFor.getOrDefault(file.getKey(), List.of())) {
        for (Tree member : holder.members()) {
          usage = usage.less(requireNonNullElse(withheld.remove(member.path()), 0L), 0);
        }
      }
    }
    if (!isMeasured) {
      usages.put(disk, usage);
    }
  }

  /** Returns whether a tree's bytes count against a budget. */
  boolean isSized(@Nullable BytePath tree) {
    return sized.containsKey(tree);
  }

  /** Returns the verdict if {@code max-removals} leaves no room for all of these, or null. */
  @Nullable Verdict refusal(List<Sandbox> sandboxes) {
    for (Sandbox sandbox : sandboxes) {
      SweptRoot root = sandbox.root();
      Long most = root == null ? null : root.policy().maxRemovals();
      if (most != null && sandbox.isPresent()) {
        Set<BytePath> spent = removedWith(sandbox).keySet();
        long more =
            sandboxes.stream()
                .filter(other -> Objects.equals(root, other.root()) && other.isPresent())
                .map(Sandbox::name)
                .filter(name -> !spent.contains(name))
                .distinct()
                .count();
        if (spent.size() + more > most) {
          return Verdict.kept(Reason.LIMIT, "max-removals is " + most);
        }
      }
    }
    return null;
  }

  /** Returns whether a demand is unmet, and this sandbox is one of those that must meet it. */
  boolean wants(Demand demand, Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    if (root == null || !follows(sandbox)) {
      return false;
    }
    Long mostSandboxes = root.policy().maxCount();
    return switch (demand) {
      case EXPIRY -> false;
      case COUNT ->
          mostSandboxes != null
              && sandbox.kind() == Sandbox.Kind.MATCHED
              && sandbox.isPresent()
              && accountOf(sandbox).standing.size() > mostSandboxes;
      case SIZE ->
          (hasSizeBudget(sandbox) && sandbox.bytes() > 0 && accountOf(sandbox).isOver())
              || (isPart(sandbox) && isOverItsBudget(sandbox.enclosing()));
      case PRESSURE ->
          root.isUnderPressure()
              && root.disk().equals(sandbox.disk())
              && root.needsRoom(usage(root.disk()));
    };
  }

  /** A sandbox that a table matches answers only to that table's budget, until it is set aside. */
  private static boolean isPart(Sandbox sandbox) {
    return sandbox.kind() == Sandbox.Kind.NAMED || sandbox.setAsideAt() != null;
  }

  private boolean isOverItsBudget(@Nullable BytePath tree) {
    Entry entry = sized.get(tree);
    return entry != null && entry.account().isOver();
  }

  DiskUsage usage(String disk) {
    return requireNonNull(usages.get(disk));
  }

  Map<String, DiskUsage> usages() {
    return usages;
  }

  private Account accountOf(Sandbox sandbox) {
    return accounts.computeIfAbsent(
        Group.of(sandbox), any -> new Account(requireNonNull(sandbox.root()).policy().maxSize()));
  }

  private NavigableMap<BytePath, Boolean> removedWith(Sandbox sandbox) {
    return removed.computeIfAbsent(requireNonNull(sandbox.root()), any -> new TreeMap<>());
  }
}
