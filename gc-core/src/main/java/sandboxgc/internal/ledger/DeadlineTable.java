package sandboxgc.internal.ledger;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.model.Verdict;

/** The deadlines. */
public interface DeadlineTable {
  /**
   * How many entries there are. A lease counts once a collector has tried it, or it has a later
   * deadline.
   *
   * @param overdue those whose deadline has passed
   */
  record Counts(long pending, long overdue) {}

  /** Stores a deadline in place of any for its path, and returns it. */
  DeadlineRow put(
      BytePath path,
      Fingerprint fingerprint,
      Instant scheduled,
      Instant due,
      @Nullable CgroupBinding cgroup,
      Origin origin);

  @Nullable DeadlineRow get(BytePath path);

  /** Makes an entry a lease, and returns it. */
  DeadlineRow hold(DeadlineRow entry, LeaseHold lease);

  /** Returns the entries that are leases, by path. */
  List<DeadlineRow> leases();

  /** Notes that these entries are one directory's deadline, by several paths. */
  void tie(List<DeadlineRow> twins);

  /**
   * Returns the entry and then those that it is tied to, whether or not a bind still joins them.
   */
  List<DeadlineRow> withTwins(DeadlineRow entry);

  /** Returns the entries that have this very cgroup. */
  List<DeadlineRow> naming(CgroupBinding cgroup);

  /** Takes an entry's right to kill. It keeps its id. */
  void withdrawKill(DeadlineRow entry);

  /** Makes an entry subject to this agent's veto, or with 0 to none. */
  void setAgent(DeadlineRow entry, long agent);

  /** Returns the agents that have deadlines. */
  List<Long> agents();

  /** Gives all of one agent's deadlines to another. */
  void reassign(long from, long to);

  /** Returns the entries below a path, ancestors before their descendants. */
  List<DeadlineRow> below(BytePath path);

  /** Returns the entries at, above and below a path, in no order. */
  List<DeadlineRow> around(BytePath path);

  /** Returns the entries of the directories above a path. */
  default List<DeadlineRow> above(BytePath path) {
    List<DeadlineRow> above = new ArrayList<>();
    for (BytePath ancestor = path.parent();
        !ancestor.equals(BytePath.ROOT);
        ancestor = ancestor.parent()) {
      DeadlineRow entry = get(ancestor);
      if (entry != null) {
        above.add(entry);
      }
    }
    return above;
  }

  /** Returns the entries that are due at or before a time, soonest first. */
  List<DeadlineRow> dueBy(Instant horizon);

  /** Returns the first deadline or retry after a time, or null. */
  @Nullable Instant nextDue(Instant after);

  Counts count(Instant now);

  /** Returns the highest id that is in use, or 0. */
  long lastId();

  boolean contains(DeadlineRow entry);

  Map<Long, BytePath> pathsById();

  /** Counts an attempt that left the tree there. */
  void postpone(DeadlineRow entry, Instant retry, Verdict obstacle);

  /** Notes that a removal is about to begin before the deadline, and may leave trash. */
  void markBroughtForward(DeadlineRow entry, Instant now);

  /** Returns the entries that have that mark and are still not due. */
  List<DeadlineRow> broughtForward(Instant now);

  void remove(DeadlineRow entry);
}
