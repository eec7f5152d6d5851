/**
 * What is remembered between runs, as interfaces that gc-native fills with SQLite, and how history
 * is written.
 */
@NullMarked
package sandboxgc.internal.ledger;

import org.jspecify.annotations.NullMarked;
