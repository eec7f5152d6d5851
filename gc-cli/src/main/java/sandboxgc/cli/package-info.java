/** Where the program starts. Not an API. */
@NullMarked
package sandboxgc.cli;

import org.jspecify.annotations.NullMarked;
