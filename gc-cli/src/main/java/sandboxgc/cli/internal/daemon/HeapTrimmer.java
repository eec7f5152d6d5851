package sandboxgc.cli.internal.daemon;

/**
 * Gives back the memory of a large round. The heap shrinks only in a full collection, which an idle
 * JVM never needs.
 */
final class HeapTrimmer {
  // A little more than the launcher starts with.
  private static final long SMALL_HEAP_BYTES = 48 << 20;
  private static final long SHORTEST_WAIT_SECONDS = 5;
  private static final long LONGEST_WAIT_SECONDS = 80;

  private long waitSeconds = SHORTEST_WAIT_SECONDS;

  long secondsToNextTrim() {
    return waitSeconds;
  }

  /** While the memory is really in use, the tries become rarer. */
  void trim() {
    if (isLarge()) {
      System.gc();
    }
    waitSeconds =
        isLarge() ? Math.min(2 * waitSeconds, LONGEST_WAIT_SECONDS) : SHORTEST_WAIT_SECONDS;
  }

  private static boolean isLarge() {
    return Runtime.getRuntime().totalMemory() > SMALL_HEAP_BYTES;
  }
}
