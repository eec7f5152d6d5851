/**
 * From a process to a service: exact arguments, lists of paths, signals, and the session that opens
 * a configuration.
 */
@NullMarked
package sandboxgc.cli.internal.startup;

import org.jspecify.annotations.NullMarked;
