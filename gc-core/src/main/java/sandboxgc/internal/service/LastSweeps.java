package sandboxgc.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.select.Node;
import sandboxgc.internal.select.RootSweep;
import sandboxgc.internal.watchdog.StepResult;

/**
 * When each root was last swept, in a small file of the state directory, so that sweeping needs no
 * ledger.
 */
record LastSweeps(Node node, Options options) {
  private static final int MOST_BYTES = 64 << 10;

  /** A sweep that has ended, and how. */
  record Last(Instant at, String summary) {}

  private @Nullable BytePath fileOf(BytePath root) {
    BytePath directory = node.ledgers().directory();
    return directory == null
        ? null
        : directory.resolve("last-sweep-" + HexFormat.of().toHexDigits(Trash.hash(root)));
  }

  void write(RootSweep sweep) {
    BytePath file = fileOf(sweep.path());
    if (file == null) {
      return;
    }
    String text =
        node.clock().millis()
            + "\n"
            + requireNonNullElse(sweep.problem(), Reports.totals(sweep.report()))
            + "\n"
            + sweep.path()
            + "\n";
    StepResult<Boolean> written =
        node.watchdog()
            .workers(options)
            .call(
                heartbeat -> {
                  heartbeat.inside("write to", file.parent());
                  node.files().makePrivateDirectory(file.parent());
                  node.files().replace(file, text.getBytes(UTF_8));
                  return true;
                });
    if (written instanceof StepResult.Stopped<Boolean> stopped
        && stopped.verdict().reason() != Reason.INTERRUPTED) {
      node.watchdog()
          .warnings()
          .warn("state", stopped.verdict().detail() + "; the time of this sweep is not recorded");
    }
  }

  @Nullable Last read(BytePath root) {
    BytePath file = fileOf(root);
    try {
      List<String> lines =
          file == null
              ? List.of()
              : new String(node.files().read(file, MOST_BYTES), UTF_8).lines().toList();
      return lines.size() < 2
          ? null
          : new Last(Instant.ofEpochMilli(Long.parseLong(lines.get(0))), lines.get(1));
    } catch (SystemException | NumberFormatException unknown) {
      return null;
    }
  }
}
