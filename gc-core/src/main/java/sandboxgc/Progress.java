package sandboxgc;

/** Hears how far a run is, several times a second, on the thread that started the run. */
@FunctionalInterface
public interface Progress {
  /**
   * Reports that {@code done} of {@code total} trees are settled and {@code entries} files are
   * gone.
   */
  void update(int done, int total, long entries);
}
