/**
 * One class for each command: it parses, makes one call to the service, and prints. No internal
 * class of gc-core or gc-native is used here.
 */
@NullMarked
package sandboxgc.cli.internal.command;

import org.jspecify.annotations.NullMarked;
