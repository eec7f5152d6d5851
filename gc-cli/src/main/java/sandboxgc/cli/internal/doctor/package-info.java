/** The checks of the machine, the configuration and the state. */
@NullMarked
package sandboxgc.cli.internal.doctor;

import org.jspecify.annotations.NullMarked;
