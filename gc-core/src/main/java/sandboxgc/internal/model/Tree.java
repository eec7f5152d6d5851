package sandboxgc.internal.model;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Unmount;

/**
 * The unit of action: one resolved path, and the facts that have been read about it so far. Facts
 * are costly and can hang, so each is read only when a rule asks. Immutable.
 */
@SuppressWarnings("EnumOrdinal") // An array by question is copied faster than an EnumMap.
public final class Tree {
  /** What its name says. */
  public enum State {
    PRESENT,
    SET_ASIDE,
    TRASH
  }

  /** What it is to its sandbox. Only members are ever changed. */
  public enum Role {
    MEMBER,
    /** A sibling that is not removed with the members. Whatever keeps it keeps them too. */
    COMPANION,
    /** The sandbox that the members lie in. No sweep takes anything out of a live one. */
    ENCLOSING,
    COMPANION_OF_ENCLOSING
  }

  /**
   * Whether the tree is there.
   *
   * @param absence what to report if it is gone, replaced or out of reach; null if it is there
   * @param hasCgroup whether a cgroup is to be reaped with it. A job can outlive its directory.
   */
  public record Presence(@Nullable Verdict absence, boolean hasCgroup) {
    public static final Presence THERE = new Presence(null, false);
  }

  /**
   * When the tree was last used, as far as it has been walked. More walking can only make it later.
   *
   * @param isComplete whether all of the tree that counts has been walked
   */
  public record Age(TreeTimes times, boolean isComplete) {
    /** Returns the time that decides the order in which sandboxes are removed. */
    public Instant changed() {
      return times.used();
    }

    /** Returns that time or a later ctime, as of a {@code mv}. It can only delay a removal. */
    public Instant arrived() {
      return times.touched();
    }
  }

  /**
   * A deadline on the tree, above it or in it.
   *
   * @param otherAgent the verdict if it is subject to the veto of another agent that still runs
   */
  public record Deadline(
      BytePath path, Instant due, Place place, Pull pull, @Nullable Verdict otherAgent) {
    /** Where its directory lies, as seen from the tree. */
    public enum Place {
      OWN,
      ABOVE,
      INSIDE
    }

    /** Whether this run may take it before its time. */
    public enum Pull {
      /** It ends a grace period, which only a need for space or a shorter grace cuts short. */
      GRACE,
      /** Yes: it is in the window of a prune. */
      CHOSEN,
      /** If the disk is full enough. */
      ALLOWED,
      FORBIDDEN
    }
  }

  /**
   * How the tree is related to the other trees that may be removed.
   *
   * @param within the nearest of them that contains it, or is the same directory by another path
   * @param isTied whether it contains or lies in another, or a mount may join it to another
   */
  public record Ties(@Nullable BytePath within, boolean isTied) {
    public static final Ties NONE = new Ties(null, false);
  }

  private static final @Nullable Object[] NO_FACTS = new Object[Question.values().length];

  private final BytePath path;
  private final State state;
  private final Role role;
  private final @Nullable Object[] facts;

  /** A bit for each question whose answer is "nothing", as most are. */
  private final long cleared;

  private final @Nullable Verdict failure;

  public Tree(BytePath path, State state, Role role) {
    this(path, state, role, NO_FACTS, 0, null);
  }

  private Tree(
      BytePath path,
      State state,
      Role role,
      @Nullable Object[] facts,
      long cleared,
      @Nullable Verdict failure) {
    this.path = path;
    this.state = state;
    this.role = role;
    this.facts = facts;
    this.cleared = cleared;
    this.failure = failure;
  }

  public BytePath path() {
    return path;
  }

  public State state() {
    return state;
  }

  public Role role() {
    return role;
  }

  public boolean isMember() {
    return role == Role.MEMBER;
  }

  public Tree as(Role other) {
    return new Tree(path, state, other, facts, cleared, failure);
  }

  /** Returns it with the answer to a question. Null says that there is no such reason to keep. */
  public Tree with(Question question, @Nullable Object answer) {
    long bit = 1L << question.ordinal();
    long nowCleared = answer == null ? cleared | bit : cleared & ~bit;
    return new Tree(path, state, role, changing(facts, question, answer), nowCleared, failure);
  }

  public Tree forgetting(Set<Question> questions) {
    @Nullable Object[] fewer = facts;
    long stillCleared = cleared;
    for (Question question : questions) {
      fewer = changing(fewer, question, null);
      stillCleared &= ~(1L << question.ordinal());
    }
    return new Tree(path, state, role, fewer, stillCleared, failure);
  }

  /** Without the JVM's optimising compiler, {@code clone()} takes several times as long. */
  private static @Nullable Object[] changing(
      @Nullable Object[] facts, Question question, @Nullable Object answer) {
    if (answer == null && facts[question.ordinal()] == null) {
      return facts;
    }
    @Nullable Object[] copy = new Object[facts.length];
    System.arraycopy(facts, 0, copy, 0, facts.length);
    copy[question.ordinal()] = answer;
    return copy;
  }

  /** Returns it with the answer to every question that is still open. */
  public Tree failed(Verdict why) {
    return new Tree(path, state, role, facts, cleared, why);
  }

  /** Returns why nothing more can be read about it, or null. */
  public @Nullable Verdict failure() {
    return failure;
  }

  public boolean knows(Question question) {
    return facts[question.ordinal()] != null || isCleared(question);
  }

  /** Returns whether a question has been answered, and found no reason to keep. */
  public boolean isCleared(Question question) {
    return (cleared & 1L << question.ordinal()) != 0;
  }

  /** Returns whether a question has neither been answered nor failed. */
  public boolean lacks(Question question) {
    return failure == null && !knows(question);
  }

  /** Returns the reason to keep that a question has found, or null. */
  public @Nullable Verdict verdict(Question question) {
    return facts[question.ordinal()] instanceof Verdict verdict ? verdict : null;
  }

  public Presence presence() {
    return known(Question.PRESENCE, Presence.THERE);
  }

  public boolean isAbsent() {
    return presence().absence() != null;
  }

  public List<Deadline> deadlines() {
    return known(Question.DEADLINES, List.of());
  }

  public @Nullable Age age() {
    return facts[Question.AGE.ordinal()] instanceof Age age ? age : null;
  }

  public @Nullable Integer owner() {
    return facts[Question.OWNER.ordinal()] instanceof Integer owner ? owner : null;
  }

  public TreeSize size() {
    return known(Question.SIZE, TreeSize.NOTHING);
  }

  public Ties ties() {
    return known(Question.TIES, Ties.NONE);
  }

  /**
   * Returns each tree that has mounted its files, with the verdict that applies if that tree stays.
   */
  public Map<BytePath, Verdict> importers() {
    return known(Question.IMPORTERS, Map.of());
  }

  public String note() {
    return known(Question.NOTE, "");
  }

  public List<Unmount> mounts() {
    return known(Question.MOUNTS, List.of());
  }

  @SuppressWarnings("unchecked") // Each question has one type of answer.
  private <T> T known(Question question, T otherwise) {
    Object answer = facts[question.ordinal()];
    return answer == null ? otherwise : (T) answer;
  }
}
