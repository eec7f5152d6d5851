package sandboxgc;

import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Why one path is kept, or when it will be deleted. Its texts are for people, and may change.
 *
 * @param path the path, with its parents resolved
 * @param root the root under which it was judged, or null
 * @param verdict the result of a dry run on the path, or on the sandbox that holds it
 * @param rule the policy or deadline that applies
 * @param facts what is known of it, by label
 * @param goesAt when it will be deleted, or null if that is unknown
 * @param when the same in words, which also say what must happen first
 * @param lastEvent its latest event in the history, or null
 */
public record Explanation(
    BytePath path,
    @Nullable Root root,
    Result verdict,
    String rule,
    Map<String, String> facts,
    @Nullable Instant goesAt,
    String when,
    @Nullable Event lastEvent) {}
