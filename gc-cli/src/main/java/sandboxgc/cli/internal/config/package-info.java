/**
 * Settings from flags, variables and the TOML file, checked and turned into gc-core's roots and
 * options.
 */
@NullMarked
package sandboxgc.cli.internal.config;

import org.jspecify.annotations.NullMarked;
