/**
 * Where each kind of agent puts its sandboxes, and how it shows that one is live. To add a layout,
 * write a class like these and name it in {@code Layout.all}. Reads through the host interfaces,
 * and changes nothing.
 */
@NullMarked
package sandboxgc.internal.layout;

import org.jspecify.annotations.NullMarked;
