package sandboxgc;

import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Why one path stays or goes. Its texts are for people, and may change. */
public interface Explanation {
  /** Returns the path, with its parents resolved. */
  BytePath path();

  /** Returns the root under which it was judged, or null. */
  @Nullable Root root();

  /** Returns the result of a dry run on the path, or on the sandbox that holds it. */
  Result verdict();

  /** Returns the policy or deadline that applies. */
  String rule();

  /** Returns what is known of it, by label. */
  Map<String, String> facts();

  /** Returns when it will go, or null if that is unknown. */
  @Nullable Instant goesAt();

  /** Returns the same in words, which also say what must happen first. */
  String when();

  /** Returns the last that the history has of it, or null. */
  @Nullable Event lastEvent();
}
