package sandboxgc.cli.internal.output;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.policy.Policy;

/** What a reader of verdicts must know about the roots: whether a sweep would act on them. */
public final class PolicyNotes {
  private PolicyNotes() {}

  static boolean hasPolicy(Root root) {
    return Policy.of(root).hasLimit();
  }

  /** Returns {@link ReportTable#kind}, with another word for "young" where no age is set. */
  static String kind(Result row, List<Root> roots) {
    return row.reason() == Reason.YOUNG
        ? row.outcome() + " (" + young(roots, row.path()) + ")"
        : ReportTable.kind(row);
  }

  static String young(List<Root> roots, BytePath path) {
    List<Root> around = roots.stream().filter(root -> path.startsWith(root.path())).toList();
    if (around.isEmpty() || around.stream().anyMatch(root -> root.olderThan() != null)) {
      return Reason.YOUNG.toString();
    }
    return around.stream().anyMatch(PolicyNotes::hasPolicy) ? "no age limit" : "no policy";
  }

  /** Returns why a sweep removes nothing by one of all the tables, or the empty string. */
  static String of(Root root, List<Root> all) {
    if (!hasPolicy(root)) {
      return "no policy is set; give a --config that has one, or a limit such as --older-than 7d";
    }
    return isDry(root) ? dryRun(root, all) : "";
  }

  /** Says what a table's dry-run means for its path. */
  public static String dryRun(Root root, List<Root> all) {
    return all.stream().filter(each -> each.path().equals(root.path())).allMatch(PolicyNotes::isDry)
        ? "dry-run is set, so sweeps remove nothing"
        : "dry-run is set in only some of its tables";
  }

  private static boolean isDry(Root root) {
    Options options = root.options();
    return options != null && options.dryRun();
  }
}
