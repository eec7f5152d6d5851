/**
 * Runs steps that may block for ever, on workers that can be given up. Uses the host interfaces.
 */
@NullMarked
package sandboxgc.internal.watchdog;

import org.jspecify.annotations.NullMarked;
