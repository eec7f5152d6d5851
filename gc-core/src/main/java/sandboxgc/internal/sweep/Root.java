package sandboxgc.internal.sweep;

import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.policy.Policy;

/** A work directory, with how it is swept. */
public record Root(BytePath path, Layout layout, Policy policy, Options options) {
  public Root at(BytePath resolved) {
    return new Root(resolved, layout, policy, options);
  }

  /** Returns this root for a sweep that only plans. */
  public Root planned() {
    return new Root(path, layout, policy, options.toBuilder().dryRun(true).build());
  }
}
