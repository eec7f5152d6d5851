/**
 * Whether a tree is live: who uses it, and what is built on it. Uses the host, the mounts and the
 * watchdog.
 */
@NullMarked
package sandboxgc.internal.liveness;

import org.jspecify.annotations.NullMarked;
