package sandboxgc.internal.service;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.select.Deadlines;

/** Shows a sweep the ledger's deadlines. */
public record LedgerDeadlines(Node node, Options options) implements Deadlines {
  @Override
  public View under(BytePath root) {
    Ledger ledger = node.ledgers().existing();
    Map<BytePath, Entry> entries = new LinkedHashMap<>();
    Map<BytePath, Instant> latestBelow = new HashMap<>();
    for (Entry entry : ledger == null ? List.<Entry>of() : ledger.entries().below(root)) {
      entries.put(entry.path(), entry);
      for (BytePath above = entry.path().parent();
          above.length() > root.length();
          above = above.parent()) {
        latestBelow.merge(above, entry.due(), LedgerDeadlines::latest);
      }
    }
    return new View() {
      @Override
      public List<BytePath> paths() {
        return List.copyOf(entries.keySet());
      }

      @Override
      public Bearing on(OpenTree claim, Heartbeat heartbeat) throws SystemException {
        if (entries.isEmpty()) {
          return Bearing.NONE;
        }
        Instant related = latestBelow.get(claim.path());
        for (BytePath above = claim.path().parent();
            above.length() > root.length();
            above = above.parent()) {
          Entry entry = entries.get(above);
          related = entry == null ? related : latest(related, entry.due());
        }
        return bearing(entries.get(claim.path()), claim, related, null);
      }
    };
  }

  @Override
  public Bearing hold(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return Bearing.NONE;
    }
    claim.onClose(ledger.lock(List.of(claim.path()), false, options.timeout(), heartbeat));
    Instant related = null;
    Verdict marker = null;
    for (Entry entry : ledger.entries().above(claim.path())) {
      related = latest(related, entry.due());
    }
    for (Entry entry : ledger.entries().below(claim.path())) {
      related = latest(related, entry.due());
      try (OpenTree inner = node.claim(entry.path(), heartbeat)) {
        if (marker == null && inner != null && !inner.isAbsent()) {
          marker = node.markers().on(inner, heartbeat);
        }
      }
    }
    return bearing(ledger.entries().get(claim.path()), claim, related, marker);
  }

  private static Bearing bearing(
      @Nullable Entry own, OpenTree claim, @Nullable Instant related, @Nullable Verdict marker)
      throws SystemException {
    return own != null && Node.isScheduled(own, claim)
        ? new Bearing(own.due(), latest(related, own.due()), marker)
        : new Bearing(null, related, marker);
  }

  private static Instant latest(@Nullable Instant one, Instant other) {
    return one != null && one.isAfter(other) ? one : other;
  }

  @Override
  public List<BoundCgroup> companions(BytePath tree) {
    Ledger ledger = node.ledgers().existing();
    List<BoundCgroup> companions = new ArrayList<>();
    if (ledger != null) {
      List<Entry> entries = new ArrayList<>(ledger.entries().below(tree));
      Collections.reverse(entries);
      Optional.ofNullable(ledger.entries().get(tree)).ifPresent(entries::add);
      Instant now = node.clock().instant();
      entries.forEach(entry -> companions.addAll(node.companionOf(entry, now, options)));
    }
    return companions;
  }
}
