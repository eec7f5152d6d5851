package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeTimes;

/**
 * The unit of policy: a main tree and its companions. It ages, counts, is kept, is set aside and is
 * restored as one.
 *
 * @param name the main tree's path. It is shared by both parts of a sandbox that was split.
 * @param trees the members first
 * @param root the swept root that it lies in, or null
 * @param disk the filesystem that its deletion frees
 * @param grace how long it is set aside; zero if it is deleted at once
 * @param setAsideAt null unless that has happened already
 * @param ended how this run's attempt at it has ended, if there was one
 */
public record Sandbox(
    BytePath name,
    Kind kind,
    List<Tree> trees,
    @Nullable SweptRoot root,
    String disk,
    Duration grace,
    @Nullable Instant setAsideAt,
    @Nullable Ended ended) {

  /** How it was found. */
  public enum Kind {
    /** Somebody named it, or it has a deadline and is no sandbox of a swept root. */
    NAMED,
    /** Its root's patterns choose it, or chose it before it was set aside. */
    MATCHED,
    /** An earlier run left it: trash, or what was set aside under other patterns. */
    LEFT
  }

  /**
   * The end of an attempt.
   *
   * @param isSpent whether it is gone, or has lost a mount, its job or a file. If a failed removal
   *     did not count, a fault that all sandboxes share would carry a sweep past its limits.
   */
  public record Ended(Decision.Keep result, boolean isSpent) {}

  public Sandbox with(List<Tree> others) {
    return new Sandbox(name, kind, others, root, disk, grace, setAsideAt, ended);
  }

  /** Returns it with one of its trees replaced. */
  public Sandbox with(int index, Tree tree) {
    if (trees.size() == 1) {
      return with(List.of(tree));
    }
    List<Tree> others = new ArrayList<>(trees);
    others.set(index, tree);
    return with(others);
  }

  public Sandbox endedAs(Ended end) {
    return new Sandbox(name, kind, trees, root, disk, grace, setAsideAt, end);
  }

  public Tree first() {
    return trees.get(0);
  }

  public List<Tree> members() {
    int count = 1;
    while (count < trees.size() && trees.get(count).isMember()) {
      count++;
    }
    return count == trees.size() ? trees : trees.subList(0, count);
  }

  /**
   * Returns it without the members that are known to be another user's than its first. Anybody can
   * make a directory with a companion's name, which must cost the owner no budget and no build.
   */
  Sandbox ofItsOwner() {
    int owner = requireNonNullElse(first().owner(), 0);
    return owner == 0
        ? this
        : with(
            members().stream()
                .filter(tree -> Set.of(0, owner).contains(requireNonNullElse(tree.owner(), 0)))
                .toList());
  }

  public boolean isPresent() {
    return first().state() == Tree.State.PRESENT;
  }

  /**
   * A deadline takes only the tree that was named. So the members that are due are planned apart
   * from the rest, and each part is the other's companion. The members' deadlines must be known.
   */
  public List<Sandbox> splitByDeadline(Instant now) {
    Predicate<Tree> isDue =
        tree ->
            tree.deadlines().stream()
                .anyMatch(one -> one.place() == Tree.Deadline.Place.OWN && !one.due().isAfter(now));
    return members().stream().allMatch(isDue) || members().stream().noneMatch(isDue)
        ? List.of(this)
        : List.of(part(isDue), part(isDue.negate()));
  }

  private Sandbox part(Predicate<Tree> stillMember) {
    return with(
        trees.stream()
            .map(
                tree ->
                    !tree.isMember() || stillMember.test(tree)
                        ? tree
                        : tree.as(Tree.Role.COMPANION))
            .sorted(Comparator.comparing(Tree::role))
            .toList());
  }

  /** Returns the latest change that is known of its members, or null. */
  public @Nullable Instant changed() {
    Instant latest = null;
    for (Tree tree : members()) {
      Tree.Age age = tree.age();
      latest = age == null ? latest : Times.latest(latest, age.changed());
    }
    return latest;
  }

  /** Returns what happened at the time that {@link #changed} gives. */
  public TreeTimes.@Nullable Use use() {
    return members().stream()
        .map(Tree::age)
        .filter(Objects::nonNull)
        .map(Tree.Age::times)
        .reduce(TreeTimes::max)
        .map(TreeTimes::use)
        .orElse(null);
  }

  /** Returns the latest deadline on a member itself, or null unless each of them has one. */
  public @Nullable Instant ownDeadline() {
    Instant latest = null;
    for (Tree tree : members()) {
      Instant own = null;
      for (Tree.Deadline deadline : tree.deadlines()) {
        own = deadline.place() == Tree.Deadline.Place.OWN ? Times.latest(own, deadline.due()) : own;
      }
      if (own == null) {
        return null;
      }
      latest = Times.latest(latest, own);
    }
    return latest;
  }

  public boolean isDue(Instant now) {
    Instant due = ownDeadline();
    return due != null && !due.isAfter(now);
  }

  /** Returns the tree of another sandbox that its members lie in, or null. */
  public @Nullable BytePath enclosing() {
    for (Tree tree : trees) {
      if (tree.role() == Tree.Role.ENCLOSING) {
        return tree.path();
      }
    }
    return null;
  }

  /** Returns whether a member has yet to be asked this, or to be walked to the end for its age. */
  boolean lacks(Question question) {
    for (Tree tree : members()) {
      Tree.Age age = tree.age();
      if (question == Question.AGE
          ? tree.failure() == null && !tree.isAbsent() && (age == null || !age.isComplete())
          : tree.lacks(question)) {
        return true;
      }
    }
    return false;
  }

  public long bytes() {
    return members().stream().mapToLong(tree -> tree.size().bytes()).sum();
  }
}
