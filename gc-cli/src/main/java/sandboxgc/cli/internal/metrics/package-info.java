/** Prometheus metrics: what is counted, the textfile, and the daemon's HTTP endpoint. */
@NullMarked
package sandboxgc.cli.internal.metrics;

import org.jspecify.annotations.NullMarked;
