/** What a sweep removes, and why. Pure decisions about facts that others have gathered. */
@NullMarked
package sandboxgc.internal.policy;

import org.jspecify.annotations.NullMarked;
