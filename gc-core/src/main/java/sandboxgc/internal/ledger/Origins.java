package sandboxgc.internal.ledger;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** Where and by whom deadlines were set. A row ends with its deadline, whoever ends that. */
public interface Origins {
  /**
   * What is known of one deadline.
   *
   * @param mount the mount point of the filesystem that held the tree, or null
   * @param filesystem what tells that filesystem from another at the same place
   * @param agent the {@link LedgerStore#agent} whose veto it is subject to, or 0
   */
  record Origin(@Nullable BytePath mount, String filesystem, long agent) {
    /** Of a deadline that 0.1.0 has set. */
    public static final Origin UNKNOWN = new Origin(null, "", 0);

    public Origin withAgent(long other) {
      return new Origin(mount, filesystem, other);
    }
  }

  Origin of(Entry entry);

  /** Stores origins by their deadlines' ids. Those of deadlines that have ended are left out. */
  void put(Map<Long, Origin> origins);

  /** Returns the agents that have deadlines. */
  List<Long> agents();

  /** Gives all of one agent's deadlines to another. */
  void reassign(long from, long to);
}
