package sandboxgc.internal.select;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import sandboxgc.Reason;
import sandboxgc.Result;

/** Says what holds the space that a sweep could not free. */
final class SpaceHolders {
  private static final int MOST_NAMED = 3;

  private SpaceHolders() {}

  static String describe(List<Result> rows) {
    Map<Reason, List<Result>> byReason = new EnumMap<>(Reason.class);
    for (Result row : rows) {
      Reason reason = row.reason();
      if (reason != null) {
        byReason.computeIfAbsent(reason, any -> new ArrayList<>()).add(row);
      }
    }
    StringJoiner held =
        new StringJoiner(", ", "the rest is held by ", " and files outside the sandboxes")
            .setEmptyValue("the rest is held by files outside the sandboxes");
    byReason.forEach(
        (reason, like) ->
            held.add(
                like.size()
                    + " "
                    + reason
                    + " ("
                    + like.stream()
                        .limit(MOST_NAMED)
                        .map(row -> row.path().name().toString())
                        .collect(Collectors.joining(", "))
                    + (like.size() > MOST_NAMED ? ", ...)" : ")")));
    return held.toString();
  }
}
