/** The demo: a leaky work directory in a private namespace, and its checks. */
@NullMarked
package sandboxgc.cli.internal.demo;

import org.jspecify.annotations.NullMarked;
