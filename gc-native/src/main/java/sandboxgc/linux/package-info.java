/** The entry point of the library, and the only public type in gc-native. */
@NullMarked
package sandboxgc.linux;

import org.jspecify.annotations.NullMarked;
