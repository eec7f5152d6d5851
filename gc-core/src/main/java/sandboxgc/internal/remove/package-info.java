/**
 * The one way that anything is removed: resolve, fold, claim, look for life, unmount, rename,
 * delete. Reaches the machine only through the host interfaces, and knows nothing of policy or
 * schedules.
 */
@NullMarked
package sandboxgc.internal.remove;

import org.jspecify.annotations.NullMarked;
