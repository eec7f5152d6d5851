/**
 * What must stay. {@link sandboxgc.internal.keep.KeepRules} is the list; the other classes find out
 * what it asks. Reads through the host and the ledger, and changes nothing.
 */
@NullMarked
package sandboxgc.internal.keep;

import org.jspecify.annotations.NullMarked;
