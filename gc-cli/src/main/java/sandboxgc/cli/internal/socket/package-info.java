/**
 * The daemon's socket: HTTP and JSON over the one service. Only this package uses Jetty, and none
 * of it is loaded unless {@code socket} is set.
 */
@NullMarked
package sandboxgc.cli.internal.socket;

import org.jspecify.annotations.NullMarked;
