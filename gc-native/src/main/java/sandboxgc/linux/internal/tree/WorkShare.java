package sandboxgc.linux.internal.tree;

/**
 * A part of a directory that one worker hands to another.
 *
 * @param level holds a descriptor of its own, and the subdirectories to remove
 * @param records raw directory entries to remove as well
 */
@SuppressWarnings("ArrayRecordComponent") // It changes hands, and is never compared.
record WorkShare(Level level, byte[] records) {}
