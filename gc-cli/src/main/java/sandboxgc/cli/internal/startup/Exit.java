package sandboxgc.cli.internal.startup;

import java.util.List;
import java.util.Map;

/** The exit codes. */
public final class Exit {
  public static final int DONE = 0;

  /** Something failed, or stays against the caller's wish. */
  public static final int FAILED = 1;

  /** Bad usage, configuration or input. Nothing was touched. */
  public static final int REFUSED = 2;

  /** Each code and its meaning, for the help and the reference. */
  public static final List<Map.Entry<String, String>> MEANINGS =
      List.of(
          Map.entry("0", "Success, even if a sweep kept sandboxes or a path was already gone."),
          Map.entry(
              "1",
              "Something failed, the disk stayed too full, a named path was kept, or there was nothing to undo."),
          Map.entry(
              "2", "Bad usage, configuration or input, or a protected path. Nothing was changed."));

  private Exit() {}

  public static int of(boolean success) {
    return success ? DONE : FAILED;
  }
}
