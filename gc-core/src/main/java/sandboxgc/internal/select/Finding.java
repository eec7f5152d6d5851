package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Facts;

/**
 * A directory that a sweep has judged.
 *
 * @param facts null if they could not be gathered
 * @param verdict that of the keep rules or the policy; the removal may still find the tree live
 */
public record Finding(BytePath path, @Nullable Facts facts, Verdict verdict) {
  public boolean isDoomed() {
    return verdict.outcome() == Outcome.WOULD_REMOVE;
  }

  public boolean isTrash() {
    return facts != null ? facts.kind() == Facts.Kind.TRASH : Trash.isTrash(path.name());
  }

  Instant changed() {
    return requireNonNull(facts).changed();
  }
}
