package sandboxgc.internal.decide;

import java.time.Instant;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/** A directory of a {@link ModelNode}, with one file: all that is true of it. */
final class Dir {
  static final long BYTES = 1000;
  static final long OWN_BYTES = 10;

  final ModelNode node;
  final String name;
  final Map<Question, Verdict> holds = new EnumMap<>(Question.class);

  /** The directories whose files are mounted in this one. */
  final List<Dir> mounted = new ArrayList<>(0);

  /** The first directory of its sandbox. */
  Dir main = this;

  @Nullable Dir outer;

  /** Whether a table's patterns choose it. A directory that only has a deadline is not matched. */
  boolean isMatched = true;

  /** Stands for the table that rules it, too. */
  BytePath root = ModelNode.ROOT;

  /** Both its owner, and the name of its parent. */
  int group;

  Tree.State state = Tree.State.PRESENT;
  final Instant top;
  Instant written;

  /** When its file was written, if a directory has changed since. */
  @Nullable Instant fileWritten;

  Instant arrived;
  @Nullable Instant due;
  @Nullable Instant setAsideAt;
  @Nullable Action approved = Action.DELETE;
  long fileBytes = BYTES - OWN_BYTES;
  boolean isHardLinked;
  boolean isUnreadable;
  boolean comesAlive;
  boolean isGone;
  private BytePath path = BytePath.ROOT;

  Dir(ModelNode node, String name, Instant time) {
    this.node = node;
    this.name = name;
    top = time;
    written = time;
    arrived = time;
    node.dirs.add(this);
  }

  /** Returns where the last sweep has found it. */
  BytePath path() {
    return path;
  }

  void find() {
    Dir top = outer == null ? this : outer;
    BytePath parent = top.root.resolve(top.group + (top.setAsideAt == null ? "" : "/.aside"));
    boolean isAside = isSandbox() && setAsideAt != null;
    path = outer == null ? parent : parent.resolve(outer.name + (isAside ? "/.aside" : ""));
    path = path.resolve(name);
  }

  /** No table matches what lies in a tree that is set aside. */
  boolean isSandbox() {
    return outer == null || (isMatched && outer.setAsideAt == null);
  }

  /** A deadline ends the grace of such a directory. */
  boolean isSetAsidePart() {
    return !isMatched && setAsideAt != null && due != null;
  }

  /** Returns the sandbox that it is, or else the one that it lies in. */
  Dir sandbox() {
    return outer == null || isSandbox() ? this : outer;
  }

  Instant fileUsed() {
    return fileWritten != null ? fileWritten : written;
  }

  Instant touched() {
    return Times.latest(written, arrived);
  }

  /** A rule keeps what lies in the directory too, and what it lies in. */
  void hold(Question question, Reason reason) {
    for (Dir dir :
        node.where(one -> one.contains(this) || (question != Question.LIFE && contains(one)))) {
      dir.holds.putIfAbsent(question, Verdict.kept(reason, reason.toString()));
    }
  }

  void setAside(Instant at) {
    state = Tree.State.SET_ASIDE;
    setAsideAt = at;
    arrived = top;
    due = null;
  }

  /** Trash has no companions. */
  Dir addCompanion() {
    Dir companion = new Dir(node, name + "@tmp", top);
    companion.root = root;
    companion.group = group;
    companion.outer = outer;
    companion.main = state == Tree.State.TRASH ? companion : this;
    if (setAsideAt != null) {
      companion.setAside(setAsideAt);
    }
    return companion;
  }

  Dir addInner() {
    Dir inner = new Dir(node, name + "-inner", top);
    inner.isMatched = false;
    inner.root = root;
    inner.group = group;
    inner.outer = this;
    return inner;
  }

  Dir addOuter() {
    outer = new Dir(node, name + "-outer", top);
    outer.root = root.equals(ModelNode.ROOT) ? ModelNode.OTHER_ROOT : ModelNode.ROOT;
    group = 2 + node.jobs.indexOf(this);
    return outer;
  }

  /** What is set aside has lost its mounts. */
  void mountNeighbour(int step) {
    Dir other = node.jobs.get(Math.floorMod(node.jobs.indexOf(this) + step, node.jobs.size()));
    if (state != Tree.State.SET_ASIDE && !other.equals(this)) {
      mounted.add(other);
    }
  }

  boolean contains(Dir other) {
    return equals(other) || equals(other.outer);
  }

  @Override
  public String toString() {
    return name;
  }
}
