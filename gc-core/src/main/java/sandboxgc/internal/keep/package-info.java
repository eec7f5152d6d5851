/**
 * From a path as typed to a resolved one that may be removed. Uses the host and the mount table.
 */
@NullMarked
package sandboxgc.internal.keep;

import org.jspecify.annotations.NullMarked;
