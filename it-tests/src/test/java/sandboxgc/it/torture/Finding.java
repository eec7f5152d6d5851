package sandboxgc.it.torture;

import java.util.List;

/** A broken promise, with the seed of its round and what was seen. */
record Finding(Kind kind, long seed, List<String> evidence) {
  enum Kind {
    /** A file or mount that had to stay has changed. */
    HARM,
    /** What was reported as removed is there. */
    UNTRUTH,
    /** The calm run left something doomed, or misjudged what it kept. */
    UNFINISHED,
    /** A collector ended without a report, and was neither killed nor refusing. */
    CRASH
  }

  @Override
  public String toString() {
    return kind + " with --seed " + seed + " --rounds 1\n  " + String.join("\n  ", evidence);
  }
}
