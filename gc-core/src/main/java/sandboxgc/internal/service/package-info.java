/**
 * Deadlines: setting them, cancelling them, and collecting what is due. Uses the engine, the ledger
 * and cgroups.
 */
@NullMarked
package sandboxgc.internal.service;

import org.jspecify.annotations.NullMarked;
