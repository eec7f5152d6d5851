package sandboxgc.it.bench;

/**
 * A command to time.
 *
 * @param script for sh(1), with {@code $GC} the launcher, {@code $WORK} the directory of the
 *     sandboxes and {@code $LIST} a file of their paths, each ended by NUL
 * @param removes whether the sandboxes must be gone afterwards, or else all there
 * @param target the most that our time may be, as a multiple of this one's; 0 if there is none
 */
record Contender(String name, String script, boolean removes, double target) {
  static Contender removing(String name, String script) {
    return new Contender(name, script, true, 0);
  }

  static Contender keeping(String name, String script) {
    return new Contender(name, script, false, 0);
  }

  Contender withTarget(double multiple) {
    return new Contender(name, script, removes, multiple);
  }
}
