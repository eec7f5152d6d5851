/**
 * Where each kind of agent puts its sandboxes, and how it shows that one is live. To add a layout,
 * list it in {@code Layout.all}, with its {@code LivenessCheck}s. Only {@code Leftovers}, which
 * removes empty directories, and {@code Orphans} write to the disk.
 */
@NullMarked
package sandboxgc.internal.layout;

import org.jspecify.annotations.NullMarked;
