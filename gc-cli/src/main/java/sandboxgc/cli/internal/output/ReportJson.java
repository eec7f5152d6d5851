package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.CgroupReading;
import sandboxgc.CgroupUsage;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.EventPage;
import sandboxgc.Lease;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.RootReport;
import sandboxgc.SweepReport;
import sandboxgc.Unmount;
import sandboxgc.Unscheduled;
import sandboxgc.internal.cgroup.UsageFields;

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
    // A tree that is kept has not been measured, and 0 would read as its size.
    result(json, result, result.outcome() == Outcome.KEPT ? null : result.bytes());
  }

  private static void result(Json json, Result result, @Nullable Long bytes) throws IOException {
    json.path("path", result.path());
    json.text("outcome", result.outcome());
    json.text("reason", result.reason());
    json.text("action", result.action());
    json.text("motive", result.motive());
    if (!result.detail().isEmpty()) {
      json.text("detail", result.detail());
    }
    if (result.outcome().stays()) {
      json.numbers("pids", result.pids());
    }
    if (result.bytes() != null) {
      json.number("bytes", bytes);
    }
    if (result.usage() != null) {
      usage(json, result.usage());
    }
  }

  /** Writes the result of a release, which always has the field for the usage. */
  public static void released(Json json, Result result) throws IOException {
    result(json, result, result.bytes());
    if (result.usage() == null) {
      usage(json, null);
    }
  }

  public static Json.Fields reaped(Report report) {
    return json -> {
      json.flag("dry_run", report.dryRun());
      cgroups(json, report);
    };
  }

  private static void cgroups(Json json, Report report) throws IOException {
    json.rows(
        "cgroups",
        report.results(),
        result -> {
          json.path("path", result.path());
          json.text("outcome", result.outcome());
          json.text("reason", result.reason());
          json.text("detail", result.detail());
          json.numbers("pids", result.pids());
          usage(json, result.usage());
        });
  }

  public static Json.Fields reading(CgroupReading reading) {
    return json -> {
      json.text("state", reading.state());
      usage(json, reading.usage());
    };
  }

  private static void usage(Json json, @Nullable CgroupUsage usage) throws IOException {
    json.object(
        "usage",
        usage,
        figures -> {
          for (Map.Entry<String, @Nullable Long> field : UsageFields.of(figures).entrySet()) {
            json.number(field.getKey(), field.getValue());
          }
        });
  }

  public static void event(Json json, Event event) throws IOException {
    json.number("id", event.id());
    // History is shown as it was stored.
    result(json, event.result(), event.result().bytes());
    json.time("at", event.at());
    json.text("cause", event.cause());
    json.text("actor", event.actor());
    json.text("command", event.command());
    json.text("rule", event.rule());
    if (event.result().bytes() == null) {
      json.number("bytes", null);
    }
    json.number("entries", event.result().entries());
    json.rows("unmounts", event.result().unmounts(), unmount -> unmount(json, unmount));
  }

  public static Json.Fields deadlines(List<Deadline> deadlines) {
    return json -> json.rows("pending", deadlines, entry -> pending(json, entry));
  }

  static void pending(Json json, Deadline pending) throws IOException {
    json.path("path", pending.path());
    json.time("due", pending.due());
    json.number("attempts", pending.attempts());
    json.text("reason", pending.reason());
    if (!pending.detail().isEmpty()) {
      json.text("detail", pending.detail());
    }
    json.path("cgroup", pending.cgroup());
    json.flag("kill", pending.kill());
  }

  public static void lease(Json json, Lease lease) throws IOException {
    json.path("path", lease.path());
    json.path("cgroup", lease.cgroup());
    json.text("key", lease.key());
    json.number("pid", lease.pid());
    json.time("expires", lease.expires());
  }

  public static void unscheduled(Json json, Unscheduled answer) throws IOException {
    json.rows("unscheduled", answer.cancelled(), entry -> pending(json, entry));
    json.flag("cancelled", !answer.cancelled().isEmpty());
    json.flag("reusable", answer.reusable());
    if (!answer.reusable()) {
      json.text("detail", answer.detail());
    }
  }

  public static void events(Json json, EventPage page) throws IOException {
    json.rows("history", page.events(), event -> event(json, event));
    json.flag("trimmed", page.trimmed());
    json.number("next", page.next());
  }

  public static void sweep(Json json, SweepReport sweep) throws IOException {
    write(json, sweep.report());
    json.rows("roots", sweep.roots(), root -> root(json, root));
    cgroups(json, sweep.cgroups());
  }

  /** Writes what there is to say of a root, beside its sandboxes. */
  public static void root(Json json, RootReport sweep) throws IOException {
    json.path("path", sweep.path());
    json.text("layout", sweep.root().layout());
    json.text("problem", sweep.problem());
    json.texts("warnings", sweep.warnings());
    disk(json, sweep.disk());
  }

  static void disk(Json json, RootReport.@Nullable Disk measured) throws IOException {
    json.object(
        "disk",
        measured,
        disk -> {
          json.number("used_bytes", disk.blocks() == null ? null : disk.usedBytes());
          json.number("total_bytes", disk.blocks() == null ? null : disk.totalBytes());
          json.number("blocks_used", disk.blocks());
          json.number("inodes_used", disk.inodes());
        });
  }

  public static void unmount(Json json, Unmount unmount) throws IOException {
    json.number("mount_id", unmount.mountId());
    json.path("target", unmount.target());
    json.text("result", unmount.status());
  }
}
