/**
 * Where each kind of agent puts its sandboxes, and how it shows that one is live. To add a layout,
 * list it in {@code Layout.all}, with its {@code LivenessCheck}s. Reads through the host
 * interfaces, and changes nothing.
 */
@NullMarked
package sandboxgc.internal.layout;

import org.jspecify.annotations.NullMarked;
