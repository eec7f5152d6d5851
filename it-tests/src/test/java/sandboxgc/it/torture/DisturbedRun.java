package sandboxgc.it.torture;

import java.util.List;
import sandboxgc.BytePath;

/** One collector's run while the scene changes and calls fail. */
interface DisturbedRun {
  Task task();

  /** Returns the paths that the collector reported as removed or set aside. */
  List<BytePath> run() throws Exception;
}
