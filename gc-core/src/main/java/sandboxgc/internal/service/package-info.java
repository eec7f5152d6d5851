/**
 * The one object behind every way in, with its timer. It may use every other package, and none uses
 * it.
 */
@NullMarked
package sandboxgc.internal.service;

import org.jspecify.annotations.NullMarked;
