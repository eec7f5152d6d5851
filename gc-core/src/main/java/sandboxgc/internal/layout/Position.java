package sandboxgc.internal.layout;

import sandboxgc.BytePath;

/**
 * Where a directory lies in an agent's data directory. Because of mounts, its own path may not show
 * that.
 *
 * @param data the data directory or, if that was not found, a directory without the agent's records
 * @param below the path from the data directory, which is empty for that itself
 */
record Position(BytePath data, BytePath below) {
  /** Returns the name of the data directory's child that this lies in, or "". */
  String child() {
    return below.length() == 0 ? "" : below.components().get(0).text();
  }
}
