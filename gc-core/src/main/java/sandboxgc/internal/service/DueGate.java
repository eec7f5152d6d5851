package sandboxgc.internal.service;

import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Gate;
import sandboxgc.internal.select.DiskPressure;

/**
 * Lets a scheduled tree through only if its deadline still stands, is still its own, and nothing
 * holds it.
 */
final class DueGate implements Gate {
  static final Verdict REPLACED =
      Verdict.of(Outcome.ABSENT, "another file has taken its name, and is left alone");
  private static final Verdict BEHIND_LINK =
      Verdict.of(Outcome.ABSENT, "a link stands where its parent was");

  private final Node node;
  private final Ledger ledger;
  private final Gate outer;
  private final Selection selection;
  private final Options options;
  private final ProtectedPaths protection;
  private final Map<BytePath, Entry> entries = new HashMap<>();
  private final Set<BytePath> unwanted = ConcurrentHashMap.newKeySet();

  DueGate(
      Node node,
      Ledger ledger,
      Gate outer,
      Selection selection,
      Options options,
      ProtectedPaths protection,
      List<Entry> batch) {
    this.node = node;
    this.ledger = ledger;
    this.outer = outer;
    this.selection = selection;
    this.options = options;
    this.protection = protection;
    batch.forEach(entry -> entries.put(entry.path(), entry));
  }

  /**
   * Returns whether the tree, or one that it was folded into, was passed over: its deadline was
   * cancelled, or the disk had room again.
   */
  boolean wasUnwanted(BytePath path) {
    return Schedule.withAncestors(path).anyMatch(unwanted::contains);
  }

  @Override
  public @Nullable Verdict admit(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    Entry entry = entries.get(claim.path());
    if (entry == null) {
      // It is the trash of an earlier attempt.
      Verdict pause = node.markers().pause(claim.path().parent(), heartbeat);
      return pause == null ? null : pause;
    }
    claim.onClose(ledger.lock(List.of(claim.path()), false, options.timeout(), heartbeat));
    if (!ledger.entries().contains(entry) || !isNeeded(claim, heartbeat)) {
      unwanted.add(claim.path());
      return Verdict.kept(Reason.SCHEDULED, "it is no longer due");
    }
    return judge(entry, claim, heartbeat);
  }

  private boolean isNeeded(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    DiskPressure pressure = selection.pressure();
    if (pressure == null) {
      return true;
    }
    DiskUsage now = pressure.usage(heartbeat);
    return pressure.marks().needsRoom(now) && pressure.isEasedBy(claim, now, heartbeat);
  }

  /** Returns null if the entry may go. */
  @Nullable Verdict judge(Entry entry, OpenTree claim, Heartbeat heartbeat) throws SystemException {
    Verdict pause = node.markers().pause(claim.path().parent(), heartbeat);
    if (pause != null) {
      return pause;
    }
    if (!Node.isScheduled(entry, claim)) {
      // A job can outlive its directory, and its cgroup is still to be reaped.
      Verdict held = entry.cgroup() == null ? null : outer.admit(claim, heartbeat);
      return held != null ? held : claim.isAbsent() ? Verdict.ABSENT : REPLACED;
    }
    String objection = Engine.objection(claim.path(), protection, outer);
    if (objection != null) {
      return Verdict.kept(Reason.EXCLUDED, "it is protected: " + objection);
    }
    Verdict held = holdOn(claim, node.markers().pin(claim, heartbeat), heartbeat);
    for (Entry inner : held == null ? ledger.entries().below(claim.path()) : List.<Entry>of()) {
      held = held != null ? held : holdWithin(inner, heartbeat);
    }
    return held;
  }

  /**
   * Sees to the cgroup of an entry whose parent has become a link. The tree cannot be claimed, so
   * the markers and the gate are asked about the link, which is too little to kill on.
   */
  Verdict endBehindLink(Entry entry, Heartbeat heartbeat) throws SystemException {
    CgroupBinding cgroup = entry.cgroup();
    if (cgroup == null || selection.pressure() != null) {
      return BEHIND_LINK;
    }
    Verdict held = holdOnLink(entry.path().parent(), heartbeat);
    if (held != null) {
      return held;
    }
    Result reaped = node.cgroups().companion(cgroup.withoutKill(), options).reap(heartbeat);
    return reaped.outcome().stays()
        ? new Verdict(
            reaped.outcome(),
            reaped.reason(),
            BEHIND_LINK.detail() + "; cgroup " + reaped.path() + ": " + reaped.detail(),
            reaped.pids())
        : BEHIND_LINK;
  }

  /** Judges the outermost link on the way to a path. */
  private @Nullable Verdict holdOnLink(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree link = node.claim(path, heartbeat)) {
      return link == null
          ? holdOnLink(path.parent(), heartbeat)
          : holdOn(link, node.markers().pause(path.parent(), heartbeat), heartbeat);
    }
  }

  private @Nullable Verdict holdOn(OpenTree claim, @Nullable Verdict marker, Heartbeat heartbeat)
      throws SystemException {
    return marker != null ? marker : outer.admit(claim, heartbeat);
  }

  private @Nullable Verdict holdWithin(Entry inner, Heartbeat heartbeat) throws SystemException {
    try (OpenTree claim = node.claim(inner.path(), heartbeat)) {
      if (claim == null || claim.isAbsent()) {
        return null;
      }
      Verdict held = holdOn(claim, node.markers().on(claim, heartbeat), heartbeat);
      Entry batched = entries.get(inner.path());
      // Under pressure the innermost go first, each on its own.
      boolean waits = selection.pressure() != null || batched == null || batched.id() != inner.id();
      return held == null && waits
          ? Verdict.kept(
              Reason.SCHEDULED,
              inner.path() + " is due at " + inner.due().truncatedTo(ChronoUnit.SECONDS))
          : held;
    }
  }

  @Override
  public List<BoundCgroup> companions(BytePath path) {
    return node.companionOf(entries.get(path), selection.killBy(node.clock().instant()), options);
  }

  @Override
  public void gone(Result result) {
    DiskPressure pressure = selection.pressure();
    if (pressure != null) {
      pressure.gone(result.path());
    }
  }
}
