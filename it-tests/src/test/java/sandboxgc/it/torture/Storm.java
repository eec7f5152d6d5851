package sandboxgc.it.torture;

import java.util.List;
import sandboxgc.BytePath;

/** One collector's run in bad conditions. */
interface Storm {
  /** Returns the paths that the collector reported as removed. */
  List<BytePath> run(List<BytePath> paths) throws Exception;
}
