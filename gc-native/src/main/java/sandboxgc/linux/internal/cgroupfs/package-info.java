/**
 * Reads and writes the files of cgroups, and signals their members. Uses {@code sys} and {@code
 * tree}.
 */
@NullMarked
package sandboxgc.linux.internal.cgroupfs;

import org.jspecify.annotations.NullMarked;
