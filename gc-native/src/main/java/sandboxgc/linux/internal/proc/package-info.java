/**
 * What {@code /proc} tells of processes and mount namespaces. Uses {@code sys} and the host
 * interfaces.
 */
@NullMarked
package sandboxgc.linux.internal.proc;

import org.jspecify.annotations.NullMarked;
