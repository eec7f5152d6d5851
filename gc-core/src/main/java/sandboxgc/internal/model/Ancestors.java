package sandboxgc.internal.model;

import java.util.stream.Stream;
import sandboxgc.BytePath;

/** The directories above a path. */
public final class Ancestors {
  private Ancestors() {}

  /** Returns a resolved path and the directories above it, innermost first, without "/". */
  public static Stream<BytePath> andSelf(BytePath path) {
    return Stream.iterate(path, at -> !at.equals(BytePath.ROOT), BytePath::parent);
  }
}
