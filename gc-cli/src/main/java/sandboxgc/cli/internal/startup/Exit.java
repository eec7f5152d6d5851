package sandboxgc.cli.internal.startup;

/** The exit codes. */
public final class Exit {
  public static final int DONE = 0;

  /** Something failed, or stays against the caller's wish. */
  public static final int FAILED = 1;

  /** Bad usage, configuration or input. Nothing was touched. */
  public static final int REFUSED = 2;

  private Exit() {}

  public static int of(boolean success) {
    return success ? DONE : FAILED;
  }
}
