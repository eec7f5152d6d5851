/** System calls through JNA, and handle types over them. No JNA type leaves this package. */
@NullMarked
package sandboxgc.linux.internal.sys;

import org.jspecify.annotations.NullMarked;
