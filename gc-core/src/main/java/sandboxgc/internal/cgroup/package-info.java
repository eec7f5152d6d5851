/**
 * Reading, creating and reaping cgroups. Uses the host interfaces, the mount table, the watchdog
 * and the ledger.
 */
@NullMarked
package sandboxgc.internal.cgroup;

import org.jspecify.annotations.NullMarked;
