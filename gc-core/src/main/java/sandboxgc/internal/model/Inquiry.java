package sandboxgc.internal.model;

import java.util.function.Supplier;

/** Marks a thread whose dry runs only answer a question, so that their rows stay out of the log. */
public final class Inquiry {
  private static final ThreadLocal<Boolean> UNDER_WAY = new ThreadLocal<>();

  private Inquiry() {}

  public static <T> T answer(Supplier<T> question) {
    UNDER_WAY.set(true);
    try {
      return question.get();
    } finally {
      UNDER_WAY.remove();
    }
  }

  public static boolean isUnderWay() {
    return UNDER_WAY.get() != null;
  }
}
