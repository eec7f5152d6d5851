package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.policy.AgeRules;

/**
 * The {@link RootReport}, with what the policy made of each directory.
 *
 * @param rules null if the root could not be swept
 * @param usage as the sweep left it; in a dry run, as it found it
 */
public record RootSweep(
    ManagedRoot managed,
    Report report,
    Map<BytePath, Finding> findings,
    @Nullable AgeRules rules,
    @Nullable DiskUsage usage,
    List<String> warnings,
    @Nullable String problem,
    Duration took)
    implements RootReport {

  static RootSweep failed(ManagedRoot root, String problem) {
    return new RootSweep(
        root,
        new Report(root.options().dryRun(), List.of()),
        Map.of(),
        null,
        null,
        List.of(),
        problem,
        Duration.ZERO);
  }

  RootSweep withProblem(String met) {
    return new RootSweep(managed, report, findings, rules, usage, warnings, met, took);
  }

  @Override
  public Root root() {
    return managed.given();
  }

  @Override
  public BytePath path() {
    return managed.path();
  }

  @Override
  public @Nullable Disk disk() {
    return usage == null
        ? null
        : new Measured(
            usage.blocks(),
            usage.inodes(),
            usage.usedBytes(),
            usage.totalBytes(),
            usage.usedInodes(),
            usage.totalInodes());
  }

  private record Measured(
      @Nullable Double blocks,
      @Nullable Double inodes,
      long usedBytes,
      long totalBytes,
      long usedInodes,
      long totalInodes)
      implements Disk {}

  @Override
  public Map<BytePath, Instant> lastChanges() {
    Map<BytePath, Instant> changes = new HashMap<>();
    findings.values().stream()
        .filter(
            finding -> finding.facts() != null && requireNonNull(finding.facts()).kind().hasAge())
        .forEach(finding -> changes.put(finding.path(), finding.changed()));
    return changes;
  }

  /** What a sweep keeps is no failure. */
  public boolean succeeded() {
    return problem == null && Reports.succeeded(report);
  }

  /** Returns whether the problem is that the disk is still too full. */
  public boolean isUnrelieved() {
    return problem != null && usage != null;
  }
}
