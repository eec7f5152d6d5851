/** The ledger in SQLite. No JDBC type leaves this package. */
@NullMarked
package sandboxgc.linux.internal.ledger;

import org.jspecify.annotations.NullMarked;
