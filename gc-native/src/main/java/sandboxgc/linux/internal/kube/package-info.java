/** Asks the Kubernetes API server for a node's pods. It is loaded only for {@code kube-node}. */
@NullMarked
package sandboxgc.linux.internal.kube;

import org.jspecify.annotations.NullMarked;
