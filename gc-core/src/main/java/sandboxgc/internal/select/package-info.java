/**
 * Finds the sandboxes under a root, gathers their facts, and hands what the policy dooms to the
 * engine.
 */
@NullMarked
package sandboxgc.internal.select;

import org.jspecify.annotations.NullMarked;
