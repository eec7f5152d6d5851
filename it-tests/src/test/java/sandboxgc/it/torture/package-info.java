/**
 * Collectors at work in random scenes on the real kernel, while the scene changes, calls fail and
 * processes are killed. What must stay and what must go is known from how the scene was built,
 * never from the product.
 */
package sandboxgc.it.torture;
