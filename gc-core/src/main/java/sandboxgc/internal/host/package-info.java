/**
 * What the decisions need from the machine. gc-native fills these interfaces, and tests inject
 * faults at them. Uses the API's value types and the mount table.
 */
@NullMarked
package sandboxgc.internal.host;

import org.jspecify.annotations.NullMarked;
