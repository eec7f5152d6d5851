package sandboxgc.internal.layout;

import org.jspecify.annotations.Nullable;
import sandboxgc.internal.policy.Glob;

/** Every directory that the operator's patterns match is a sandbox. */
final class PlainLayout implements Layout {
  @Override
  public String name() {
    return "plain";
  }

  @Override
  public @Nullable Glob sandboxes() {
    return null;
  }
}
