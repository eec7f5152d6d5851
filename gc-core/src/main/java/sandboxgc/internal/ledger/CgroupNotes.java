package sandboxgc.internal.ledger;

import java.time.Instant;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Status;

/** The cgroups that are being watched. */
public interface CgroupNotes {
  /** Why a cgroup is watched. */
  enum Kind {
    /** It could not be removed. */
    QUARANTINED,
    /** A sweep found it empty. */
    EMPTY
  }

  /**
   * A watched cgroup.
   *
   * @param detail for a quarantined cgroup, what is stuck in it; for an empty one, its CPU time and
   *     children, which change if a job uses it
   */
  record Note(
      BytePath path, String identity, Instant since, int attempts, Instant retry, String detail) {
    public Status.Quarantined toQuarantined() {
      return new Status.Quarantined(path, since, attempts, detail);
    }

    /** A note never carries the right to kill. */
    public CgroupBinding binding() {
      return new CgroupBinding(path, identity, false);
    }
  }

  List<Note> all(Kind kind);

  void put(Kind kind, Note note);

  void remove(Kind kind, BytePath path);
}
