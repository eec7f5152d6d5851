package sandboxgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * When each root was last swept, in a small file of the state directory, so that sweeping needs no
 * ledger.
 */
record LastSweeps(Watchdog watchdog, BytePath stateDirectory, Options options) {
  private static final int MOST_BYTES = 64 << 10;

  /** A sweep that has ended, and how. */
  record Last(Instant at, String summary) {}

  private BytePath fileOf(BytePath root) {
    return stateDirectory.resolve("last-sweep-" + HexFormat.of().toHexDigits(Trash.hash(root)));
  }

  void write(SweepReport sweep, Instant now) {
    String text =
        now.toEpochMilli()
            + "\n"
            + Objects.requireNonNullElse(sweep.problem(), ReportTable.totals(sweep.report()))
            + "\n"
            + sweep.root().path()
            + "\n";
    StepResult<Boolean> written =
        watchdog
            .workers(options)
            .call(
                heartbeat -> {
                  heartbeat.inside("write to", stateDirectory);
                  watchdog.host().files().makePrivateDirectory(stateDirectory);
                  watchdog
                      .host()
                      .files()
                      .replace(fileOf(sweep.root().path()), text.getBytes(UTF_8));
                  return true;
                });
    if (written instanceof StepResult.Stopped<Boolean> stopped
        && stopped.obstacle().reason() != Reason.INTERRUPTED) {
      watchdog
          .warnings()
          .warn("state", stopped.obstacle().detail() + "; the time of this sweep is not recorded");
    }
  }

  @Nullable Last read(BytePath root) {
    try {
      List<String> lines =
          new String(watchdog.host().files().read(fileOf(root), MOST_BYTES), UTF_8)
              .lines()
              .toList();
      return lines.size() < 2
          ? null
          : new Last(Instant.ofEpochMilli(Long.parseLong(lines.get(0))), lines.get(1));
    } catch (SystemException | NumberFormatException unknown) {
      return null;
    }
  }
}
