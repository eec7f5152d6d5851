package sandboxgc.internal.observe;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RecordedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.roots.RootRecords;

/**
 * What one run must leave to others that share its state directory: deadlines to an agent that has
 * a veto, and the roots of another configuration to a reader of that.
 *
 * @param recordedRoots what the commands have recorded of other configuration files
 * @param forTheDaemon the verdict on all that is in such a root
 * @param unknown the verdict on everything, if the record cannot be read
 */
public record OtherCollectors(
    LedgerStore ledgers,
    List<ManagedRoot> recordedRoots,
    Map<Root, Verdict> forTheDaemon,
    @Nullable Verdict unknown) {
  private static final long PID_MASK = (1 << LedgerStore.PID_BITS) - 1;

  static OtherCollectors withoutRecords(LedgerStore ledgers) {
    return new OtherCollectors(ledgers, List.of(), Map.of(), null);
  }

  static OtherCollectors withRecords(
      LedgerStore ledgers, RootRecords records, RootRecords.OfConfig own, Options options)
      throws SystemException {
    List<RecordedRoot> recorded;
    try {
      recorded = records.readAllBut(own);
    } catch (IllegalArgumentException damaged) {
      return new OtherCollectors(
          ledgers,
          List.of(),
          Map.of(),
          Verdict.kept(
              Reason.LIVE,
              "the node's keep rules in "
                  + records.file()
                  + " cannot be read ("
                  + damaged.getMessage()
                  + "); the next sweep or prune with a configuration writes them again"));
    }
    OtherCollectors others = new OtherCollectors(ledgers, new ArrayList<>(), new HashMap<>(), null);
    recorded.forEach(root -> others.add(root, records.file(), options));
    return others;
  }

  private void add(RecordedRoot recorded, BytePath records, Options options) {
    String key = recorded.keyForTheDaemon();
    ManagedRoot root;
    try {
      root = ManagedRoot.of(recorded.toRoot(), options);
    } catch (IllegalArgumentException notForUs) {
      root = ManagedRoot.of(Root.at(recorded.path()).build(), options);
      key = key != null ? key : "a setting of a later release";
    }
    recordedRoots.add(root);
    if (key != null) {
      forTheDaemon.put(
          root.given(),
          Verdict.kept(
              Reason.LIVE,
              "the root "
                  + recorded.path()
                  + " has "
                  + key
                  + ", so it is left to the daemon and the commands that read its configuration, which is named in "
                  + records));
    }
  }

  /** Returns the verdict if a tree at these positions is not for this run to judge. */
  public @Nullable Verdict leftToDaemon(List<RootPosition> positions) {
    Verdict verdict = unknown;
    for (RootPosition position : positions) {
      verdict = verdict != null ? verdict : forTheDaemon.get(position.root().given());
    }
    return verdict;
  }

  /** Returns the verdict if the deadline is another agent's, which has a veto and still runs. */
  public @Nullable Verdict leftToAgent(DeadlineRow entry) {
    long agent = entry.origin().agent();
    return agent == 0 || agent == ledgers.agent() || !ledgers.isRunning(agent)
        ? null
        : Verdict.kept(
            Reason.LIVE,
            "the deadline of "
                + entry.path()
                + " is left to the agent with pid "
                + (agent & PID_MASK)
                + ", which has a veto");
  }
}
