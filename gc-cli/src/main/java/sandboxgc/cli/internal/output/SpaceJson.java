package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.SpaceReport;

/** A {@link SpaceReport} as JSON. */
public final class SpaceJson {
  private SpaceJson() {}

  private static void sizeAndOwner(Json json, SpaceReport.Sandbox row) throws IOException {
    json.path("path", row.verdict().path());
    json.number("bytes", row.bytes());
    json.number("entries", row.entries());
    json.number("uid", row.uid());
    json.text("owner", row.owner());
  }

  public static void write(Json json, SpaceReport space) throws IOException {
    json.rows(
        "sandboxes",
        space.sandboxes(),
        row -> {
          sizeAndOwner(json, row);
          json.text("outcome", row.verdict().outcome());
          json.text("reason", row.verdict().reason());
          json.text("detail", row.verdict().detail());
          json.numbers("pids", row.verdict().pids());
          json.time("due", row.due());
          json.flag("would_set_aside", row.wouldBeSetAside());
          json.path("set_aside_from", row.setAsideFrom());
        });
    json.rows("loose", space.loose(), row -> sizeAndOwner(json, row));
    json.rows(
        "owners",
        space.owners(),
        owner -> {
          json.number("uid", owner.uid());
          json.text("owner", owner.name());
          json.number("bytes", owner.bytes());
          json.number("entries", owner.entries());
          json.number("sandboxes", owner.sandboxes());
        });
    json.number("reclaimable_bytes", space.reclaimableBytes());
    json.rows(
        "filesystems",
        space.filesystems(),
        filesystem -> {
          json.rows("roots", filesystem.roots(), root -> json.path("path", root));
          ReportJson.disk(json, filesystem.disk());
          json.number("sandbox_bytes", filesystem.sandboxBytes());
          json.number("reclaimable_bytes", filesystem.reclaimableBytes());
          json.number("set_aside_bytes", filesystem.setAsideBytes());
          files(json, "deleted_files", filesystem.deletedFiles());
          files(json, "loop_images", filesystem.loopImages());
          json.number("other_bytes", filesystem.otherBytes());
        });
    json.rows("problems", space.problems(), problem -> json.text("detail", problem));
  }

  static void files(Json json, String field, @Nullable List<SpaceReport.HeldFile> files)
      throws IOException {
    if (files == null) {
      json.text(field, null);
      return;
    }
    json.rows(
        field,
        files,
        file -> {
          json.path("path", file.path());
          json.number("bytes", file.bytes());
          json.numbers("pids", file.pids());
          json.text("holder", file.holder());
          json.flag("in_sandbox", file.inSandbox());
        });
  }
}
