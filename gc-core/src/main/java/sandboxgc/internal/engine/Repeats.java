package sandboxgc.internal.engine;

import java.util.HashMap;
import java.util.Map;

/** Remembers the last message on each topic, so that what recurs is logged once. */
final class Repeats {
  private static final int MOST_TOPICS = 50_000;

  private final Map<Object, String> last = new HashMap<>();

  synchronized boolean isNews(Object topic, String message) {
    if (last.size() == MOST_TOPICS) {
      last.clear();
    }
    return !message.equals(last.put(topic, message));
  }
}
