/**
 * Jazzer targets for the parsers, which {@code it-tests/fuzz} runs. Each lets only the documented
 * refusal pass, and checks what must hold of any input that is accepted.
 */
package sandboxgc.it.fuzz;
