package sandboxgc.internal.model;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Unmount;

/** Derives rows of a report from others. */
public final class Rows {
  private Rows() {}

  /** A nested path shares its ancestor's outcome, while the figures stay with the ancestor. */
  public static Result nested(BytePath path, Result tree, @Nullable CgroupUsage usage) {
    String detail = "with " + tree.path() + (tree.detail().isEmpty() ? "" : ": " + tree.detail());
    return new Result(
        path,
        tree.outcome(),
        tree.reason(),
        detail,
        tree.pids(),
        List.of(),
        null,
        null,
        usage,
        tree.action(),
        tree.motive());
  }

  /** Returns a row with other figures for its size and its job. */
  public static Result withFigures(Result row, @Nullable Long bytes, @Nullable CgroupUsage usage) {
    return new Result(
        row.path(),
        row.outcome(),
        row.reason(),
        row.detail(),
        row.pids(),
        row.unmounts(),
        row.entries(),
        bytes,
        usage,
        row.action(),
        row.motive());
  }

  /** The outcome for a sandbox's old trash is reported in the sandbox's row. */
  public static Result withTrash(Result sandbox, Result trash) {
    boolean trashDecides =
        sandbox.outcome().stays()
            ? sandbox.outcome() == Outcome.KEPT && trash.outcome() == Outcome.FAILED
            : trash.outcome().stays() || sandbox.outcome() == Outcome.ABSENT;
    Result lead = trashDecides ? trash : sandbox;
    String detail =
        trashDecides && trash.outcome() != Outcome.ABSENT
            ? "left by an earlier run as "
                + trash.path().name()
                + (trash.outcome().stays() ? ": " + trash.detail() : "")
            : sandbox.detail();
    boolean keptYetTouched = lead.outcome() == Outcome.KEPT && Reports.hasLeft(sandbox);
    List<Unmount> unmounts = new ArrayList<>(sandbox.unmounts());
    unmounts.addAll(trash.unmounts());
    return new Result(
        sandbox.path(),
        keptYetTouched ? Outcome.FAILED : lead.outcome(),
        keptYetTouched ? Reason.BUSY : lead.reason(),
        detail,
        lead.pids(),
        unmounts,
        sum(sandbox.entries(), trash.entries()),
        sum(sandbox.bytes(), trash.bytes()),
        sandbox.usage(),
        lead.action(),
        lead.motive());
  }

  private static @Nullable Long sum(@Nullable Long one, @Nullable Long other) {
    return one == null ? other : other == null ? one : Long.valueOf(one + other);
  }
}
