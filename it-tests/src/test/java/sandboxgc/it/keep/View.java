package sandboxgc.it.keep;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import sandboxgc.it.rig.Rig;

/** The path by which a way in is told of a tree. Rules are always set through the real path. */
enum View {
  REAL_PATH,
  BIND_OF_THE_ROOT,
  BIND_ABOVE_THE_ROOT,
  BIND_BELOW_THE_ROOT,
  LINK_TO_THE_ROOT;

  /** Makes this view of a root at {@code place}, and returns the path of the root's child in it. */
  Path make(Rig rig, Path root, String child, Path place) throws IOException {
    String target = place.toString();
    return switch (this) {
      case REAL_PATH -> root.resolve(child);
      case BIND_OF_THE_ROOT -> rig.bind(root, target).resolve(child);
      case BIND_ABOVE_THE_ROOT ->
          rig.bind(root.getParent(), target).resolve(root.getFileName()).resolve(child);
      case BIND_BELOW_THE_ROOT -> rig.bind(root.resolve(child), target);
      case LINK_TO_THE_ROOT -> Files.createSymbolicLink(place, root).resolve(child);
    };
  }
}
