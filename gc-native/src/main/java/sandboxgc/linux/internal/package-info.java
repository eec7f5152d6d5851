/** Puts the parts of gc-native together as the host that gc-core asks for. */
@NullMarked
package sandboxgc.linux.internal;

import org.jspecify.annotations.NullMarked;
