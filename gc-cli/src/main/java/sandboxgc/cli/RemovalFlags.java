package sandboxgc.cli;

import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import sandboxgc.Options;
import sandboxgc.RefusedException;

/** The flags of every command that removes. */
final class RemovalFlags {
  @Option(
      names = {"-n", "--dry-run"},
      description = "Plan and report; change nothing.")
  private @Nullable Boolean dryRun;

  @Option(names = "--lazy", description = "Detach a mount that stays busy.")
  private @Nullable Boolean lazy;

  @Option(
      names = "--clear-immutable",
      description = "Clear immutable and append-only flags in the tree.")
  private @Nullable Boolean clearImmutable;

  @Option(
      names = "--timeout",
      paramLabel = "D",
      description = "How long a step may block without progress (30s).")
  private @Nullable Duration timeout;

  @Option(
      names = "--threads",
      paramLabel = "N",
      description = "Workers (one per core, from 2 to 8).")
  private @Nullable Integer threads;

  @Option(names = "--rate", paramLabel = "N", description = "Remove at most N entries per second.")
  private @Nullable Long rate;

  @Option(names = "--bytes", description = "Count the bytes freed for each sandbox.")
  private @Nullable Boolean bytes;

  /** Overrides the options for which a flag was given. */
  Options.Builder applyTo(Options.Builder options) {
    try {
      Optional.ofNullable(dryRun).ifPresent(options::dryRun);
      Optional.ofNullable(lazy).ifPresent(options::lazy);
      Optional.ofNullable(clearImmutable).ifPresent(options::clearImmutable);
      Optional.ofNullable(timeout).ifPresent(options::timeout);
      Optional.ofNullable(threads).ifPresent(options::threads);
      Optional.ofNullable(rate).ifPresent(options::rate);
      Optional.ofNullable(bytes).ifPresent(options::countBytes);
      return options;
    } catch (IllegalArgumentException bad) {
      throw new RefusedException(String.valueOf(bad.getMessage()), bad);
    }
  }
}
