/**
 * How a tree goes. {@link sandboxgc.internal.remove.RemovalSequence} has the steps, and the other
 * classes repeat, batch and report them. Knows nothing of policies: a selector proposes the trees.
 */
@NullMarked
package sandboxgc.internal.remove;

import org.jspecify.annotations.NullMarked;
