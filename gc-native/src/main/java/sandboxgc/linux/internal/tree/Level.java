package sandboxgc.linux.internal.tree;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.linux.internal.sys.Call;

/**
 * One directory on the way down a {@link Walk}. Small, because a tree can be a million levels deep.
 */
final class Level {
  static final int CLOSED = -1;

  final @Nullable Level parent;

  /** The name in the parent; for the first level, the whole path. */
  final BytePath name;

  final int depth;
  int descriptor;

  /** The subdirectories that have been read and not yet entered, or null. */
  @Nullable List<BytePath> pending;

  /** What a probe has read of it, or null. */
  @Nullable Listing listing;

  /** Where reading goes on after the descriptor was given up. */
  long position;

  boolean exhausted;
  long device;
  long inode;

  Level(@Nullable Level parent, BytePath name, int descriptor) {
    this.parent = parent;
    this.name = name;
    this.descriptor = descriptor;
    depth = parent == null ? 0 : parent.depth + 1;
  }

  void postpone(BytePath subdirectory) {
    if (pending == null) {
      pending = new ArrayList<>();
    }
    pending.add(subdirectory);
  }

  @Nullable BytePath takePending() {
    if (pending == null) {
      return null;
    }
    BytePath next = pending.remove(pending.size() - 1);
    pending = pending.isEmpty() ? null : pending;
    return next;
  }

  void close() {
    if (descriptor != CLOSED) {
      Call.CLOSE.invoke(descriptor);
    }
    descriptor = CLOSED;
  }

  /** Builds the path for a message. The middle of a very deep one is left out. */
  BytePath path() {
    Deque<BytePath> names = new ArrayDeque<>();
    Level level = this;
    for (; level.parent != null; level = level.parent) {
      if (names.size() <= 32) {
        names.push(names.size() < 32 ? level.name : BytePath.of("..."));
      }
    }
    BytePath path = level.name;
    for (BytePath next : names) {
      path = path.resolve(next);
    }
    return path;
  }
}
