package sandboxgc.internal.cgroup;

import java.time.Instant;
import java.util.List;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.CgroupNotes.Kind;
import sandboxgc.internal.ledger.CgroupNotes.Note;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.Recorder;

/** The ledger's list of cgroups that could not be removed. */
record Quarantine(Recorder recorder, Backoff backoff) {
  List<Note> all() {
    Ledger ledger = recorder.store().existing();
    return ledger == null ? List.of() : ledger.cgroups().all(Kind.QUARANTINED);
  }

  boolean holds(CgroupBinding cgroup) {
    return all().stream().anyMatch(note -> isOf(note, cgroup));
  }

  private static boolean isOf(Note note, CgroupBinding cgroup) {
    return note.path().equals(cgroup.path()) && note.identity().equals(cgroup.identity());
  }

  /**
   * Lists a cgroup that has proved unkillable, counts another attempt on a listed one, or drops one
   * that is gone.
   */
  void update(Ledger ledger, CgroupBinding cgroup, Result result) {
    if (result.reason() == Reason.INTERRUPTED) {
      return;
    }
    Note known =
        ledger.cgroups().all(Kind.QUARANTINED).stream()
            .filter(note -> isOf(note, cgroup))
            .findAny()
            .orElse(null);
    Instant now = recorder.clock().instant();
    if (known != null && !result.outcome().stays()) {
      ledger.cgroups().remove(Kind.QUARANTINED, cgroup.path());
    } else if (known != null || result.reason() == Reason.UNKILLABLE) {
      int attempts = known == null ? 0 : known.attempts();
      ledger
          .cgroups()
          .put(
              Kind.QUARANTINED,
              new Note(
                  cgroup.path(),
                  cgroup.identity(),
                  known == null ? now : known.since(),
                  attempts + 1,
                  backoff.next(now, attempts),
                  result.detail()));
    }
  }
}
