/** Runs a started service in the foreground, and replaces it at a reload. */
@NullMarked
package sandboxgc.cli.internal.daemon;

import org.jspecify.annotations.NullMarked;
