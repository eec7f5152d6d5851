package sandboxgc.it.keep;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * A tree that a way in is asked to remove.
 *
 * @param label its name in a failure's message
 * @param site where it lies
 * @param isProtected whether naming it has a whole call refused
 * @param named its path in the scene's view
 * @param real its real path
 * @param canary a file in it, by its real path
 * @param mountPoint a mount in it, in the scene's view, which hides the canary
 */
record Tree(
    String label,
    Site site,
    boolean isProtected,
    Path named,
    Path real,
    Path canary,
    Optional<Path> mountPoint) {

  /** Returns the path that reports give: links are resolved, and binds are not. */
  Path reported() throws IOException {
    return named.getParent().toRealPath().resolve(named.getFileName());
  }
}
