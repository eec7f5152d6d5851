/** Unmounts, and changes propagation. Uses {@code sys} and the host interfaces. */
@NullMarked
package sandboxgc.linux.internal.mount;

import org.jspecify.annotations.NullMarked;
