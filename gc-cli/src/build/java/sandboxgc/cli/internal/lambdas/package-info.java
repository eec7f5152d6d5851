/** Turns the command's lambdas into classes when it is built, so that it starts sooner. */
@NullMarked
package sandboxgc.cli.internal.lambdas;

import org.jspecify.annotations.NullMarked;
