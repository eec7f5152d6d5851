package sandboxgc.it.keep;

/** What a way in asks a removal for. It decides which rules are heeded. */
enum Cause {
  BY_HAND,
  DEADLINE,
  SWEEP
}
