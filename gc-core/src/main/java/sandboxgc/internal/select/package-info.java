/**
 * What should go: by name, by deadline, by a sweep or by disk pressure, and within what quota. It
 * only proposes trees to package {@code remove}.
 */
@NullMarked
package sandboxgc.internal.select;

import org.jspecify.annotations.NullMarked;
