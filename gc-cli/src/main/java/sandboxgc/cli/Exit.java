package sandboxgc.cli;

/** The exit codes. */
final class Exit {
  static final int DONE = 0;

  /** Something failed, or stays against the caller's wish. */
  static final int FAILED = 1;

  /** Bad usage, configuration or input. Nothing was touched. */
  static final int REFUSED = 2;

  private Exit() {}

  static int of(boolean success) {
    return success ? DONE : FAILED;
  }
}
