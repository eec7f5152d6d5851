package sandboxgc.linux.internal.kube;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads a JSON object into maps, lists and strings. */
public final class JsonValues {
  private JsonValues() {}

  public static Map<?, ?> read(byte[] json) throws IOException {
    try (JsonParser parser = new JsonFactory().createParser(json)) {
      if (parser.nextToken() == JsonToken.START_OBJECT
          && value(parser) instanceof Map<?, ?> object
          && parser.nextToken() == null) {
        return object;
      }
      throw new IOException("it is not one JSON object");
    }
  }

  private static @Nullable Object value(JsonParser parser) throws IOException {
    if (parser.currentToken() == JsonToken.START_OBJECT) {
      Map<String, @Nullable Object> object = new HashMap<>();
      for (String key = parser.nextFieldName(); key != null; key = parser.nextFieldName()) {
        parser.nextToken();
        object.put(key, value(parser));
      }
      return object;
    }
    if (parser.currentToken() == JsonToken.START_ARRAY) {
      List<@Nullable Object> array = new ArrayList<>();
      while (parser.nextToken() != JsonToken.END_ARRAY) {
        array.add(value(parser));
      }
      return array;
    }
    return parser.getValueAsString();
  }

  /** Returns the string that these keys lead to, or "" if there is none. */
  static String text(@Nullable Object value, String... keys) {
    Object at = value;
    for (String key : keys) {
      at = at instanceof Map<?, ?> object ? object.get(key) : null;
    }
    return at instanceof String text ? text : "";
  }
}
