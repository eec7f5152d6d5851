package sandboxgc.linux.internal.tree;

import sandboxgc.BytePath;

/**
 * A part of a directory that one worker hands to another.
 *
 * @param level holds a descriptor of its own, and the subdirectories to walk
 * @param records raw directory entries to handle as well
 */
@SuppressWarnings("ArrayRecordComponent") // It changes hands, and is never compared.
record WorkShare(Level level, byte[] records) {
  /** Returns all of a directory, and takes over its descriptor. */
  static WorkShare whole(BytePath path, int descriptor) {
    return new WorkShare(new Level(null, path, descriptor), new byte[0]);
  }
}
