package sandboxgc.internal.select;

import java.util.function.UnaryOperator;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.policy.Policy;

/** A work directory, with how it is swept. */
public record Root(BytePath path, Layout layout, Policy policy, Options options) {
  public Root at(BytePath resolved) {
    return new Root(resolved, layout, policy, options);
  }

  /** Returns this root with other options. */
  public Root with(UnaryOperator<Options.Builder> adjust) {
    return new Root(path, layout, policy, adjust.apply(options.toBuilder()).build());
  }
}
