/**
 * The public API: what an embedding program names. Instances come from {@code
 * sandboxgc.linux.SandboxGc} in gc-native. Packages named {@code internal} may change in any
 * release.
 */
@NullMarked
package sandboxgc;

import org.jspecify.annotations.NullMarked;
