/**
 * Verdicts, and durations, sizes and shares as people write them. Pure; a bad value is an
 * IllegalArgumentException.
 */
@NullMarked
package sandboxgc.internal.model;

import org.jspecify.annotations.NullMarked;
