/** The command line: one thin class per command, over gc-core's decisions. Not an API. */
@NullMarked
package sandboxgc.cli;

import org.jspecify.annotations.NullMarked;
