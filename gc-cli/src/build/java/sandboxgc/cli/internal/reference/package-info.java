/** Turns the commands into Markdown, man pages and shell completion. Only the build runs it. */
@NullMarked
package sandboxgc.cli.internal.reference;

import org.jspecify.annotations.NullMarked;
