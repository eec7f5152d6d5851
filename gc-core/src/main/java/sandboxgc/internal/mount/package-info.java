/**
 * Mount tables as trees, and the plan that takes a doomed tree's mounts down. Pure functions of
 * bytes and paths: this package uses the API's value types and nothing else.
 */
@NullMarked
package sandboxgc.internal.mount;

import org.jspecify.annotations.NullMarked;
