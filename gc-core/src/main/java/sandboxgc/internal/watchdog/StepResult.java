package sandboxgc.internal.watchdog;

import java.util.function.Function;
import sandboxgc.RefusedException;
import sandboxgc.internal.model.Verdict;

/** How a step ended: with its value, or with what stopped it. */
public sealed interface StepResult<R> {
  /** The step returned. */
  record Done<R>(R value) implements StepResult<R> {}

  /** The step failed, timed out or was interrupted. */
  record Stopped<R>(Verdict verdict) implements StepResult<R> {}

  /** Returns the value, or what the function makes of the obstacle. */
  default R orElse(Function<Verdict, R> fallback) {
    return this instanceof Done<R> done
        ? done.value()
        : fallback.apply(((Stopped<R>) this).verdict());
  }

  /** Returns the value, or throws {@link RefusedException} with the obstacle's detail. */
  default R orRefuse() {
    return orElse(
        obstacle -> {
          throw new RefusedException(obstacle.detail());
        });
  }
}
