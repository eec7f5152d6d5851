/** Tables, JSON, progress and logs. Turns values into text, and decides nothing. */
@NullMarked
package sandboxgc.cli.internal.output;

import org.jspecify.annotations.NullMarked;
