/**
 * Files, directories and mounts, reached relative to descriptors. Uses {@code sys} and the host
 * interfaces.
 */
@NullMarked
package sandboxgc.linux.internal.tree;

import org.jspecify.annotations.NullMarked;
