package sandboxgc.cli.internal.output;

import java.io.IOException;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Unmount;

/** A {@link Report} as JSON. */
public final class ReportJson {
  private ReportJson() {}

  public static void write(Json json, Report report) throws IOException {
    json.flag("dry_run", report.dryRun());
    json.rows("sandboxes", report.results(), result -> result(json, result));
    json.rows("unmounts", report.unmounts(), unmount -> unmount(json, unmount));
    json.object(
        "totals",
        report,
        all -> {
          for (Outcome outcome : Outcome.values()) {
            json.number(outcome.toString().replace('-', '_'), all.count(outcome));
          }
          json.number("entries", all.entries());
          json.number("bytes", all.bytes());
        });
  }

  public static void result(Json json, Result result) throws IOException {
    json.path("path", result.path());
    json.text("outcome", result.outcome());
    json.text("reason", result.reason());
    if (!result.detail().isEmpty()) {
      json.text("detail", result.detail());
    }
    if (result.outcome().stays()) {
      json.numbers("pids", result.pids());
    }
    if (result.bytes() != null) {
      json.number("bytes", result.bytes());
    }
  }

  public static void unmount(Json json, Unmount unmount) throws IOException {
    json.number("mount_id", unmount.mountId());
    json.path("target", unmount.target());
    json.text("result", unmount.status());
  }
}
