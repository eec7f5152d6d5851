package sandboxgc.it.fuzz;

import java.util.Optional;
import java.util.function.Supplier;

/** How a parser may say no: with its own exception, in words that are safe on a terminal. */
final class Refusal {
  private Refusal() {}

  static <T> Optional<T> unless(Supplier<T> parse) {
    return unless(IllegalArgumentException.class, parse);
  }

  /** A subclass, such as {@link NumberFormatException}, has leaked from the JDK. */
  static <T> Optional<T> unless(Class<? extends RuntimeException> documented, Supplier<T> parse) {
    try {
      return Optional.of(parse.get());
    } catch (RuntimeException thrown) {
      if (thrown.getClass() != documented) {
        throw thrown;
      }
      if (thrown.getMessage().chars().anyMatch(Character::isISOControl)) {
        throw new AssertionError("a control character in the message", thrown);
      }
      return Optional.empty();
    }
  }
}
