package sandboxgc.cli.internal.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.SerializableString;
import com.fasterxml.jackson.core.io.CharacterEscapes;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** Writes the one object of {@code --json}. */
public final class Json {
  private static final int SCHEMA = 1;
  private static final JsonFactory FACTORY = new JsonFactory();

  /** Writes the fields of an object. */
  @FunctionalInterface
  public interface Fields {
    void write(Json json) throws IOException;
  }

  /** Writes the fields of one row of an array. */
  @FunctionalInterface
  public interface Row<T> {
    void write(T row) throws IOException;
  }

  private final JsonGenerator out;

  private Json(JsonGenerator out) {
    this.out = out;
  }

  public static void write(Console console, Fields fields) {
    write(console.out(), fields, false);
  }

  /** Returns the object as one line of UTF-8. */
  public static byte[] line(Fields fields) {
    return bytes(fields, false);
  }

  /** Like {@link #line}, with a line for each field. */
  public static byte[] indented(Fields fields) {
    return bytes(fields, true);
  }

  private static byte[] bytes(Fields fields, boolean indented) {
    StringWriter text = new StringWriter();
    write(text, fields, indented);
    return text.toString().getBytes(UTF_8);
  }

  private static void write(Writer target, Fields fields, boolean indented) {
    try (JsonGenerator out = FACTORY.createGenerator(target)) {
      out.disable(JsonGenerator.Feature.AUTO_CLOSE_TARGET);
      out.setCharacterEscapes(new InvisibleCharacters());
      if (indented) {
        out.useDefaultPrettyPrinter();
      }
      out.writeStartObject();
      out.writeNumberField("schema", SCHEMA);
      fields.write(new Json(out));
      out.writeEndObject();
      out.writeRaw('\n');
    } catch (IOException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  /** Writes the value's {@code toString}, or null. */
  public void text(String field, @Nullable Object value) throws IOException {
    out.writeStringField(field, value == null ? null : value.toString());
  }

  /** Writes a path, or null. A name that is not UTF-8 also gets its exact bytes. */
  public void path(String field, @Nullable BytePath path) throws IOException {
    out.writeStringField(field, path == null ? null : path.text());
    if (path != null && !path.isUtf8()) {
      out.writeStringField(field + "_base64", Base64.getEncoder().encodeToString(path.bytes()));
    }
  }

  public void number(String field, @Nullable Number value) throws IOException {
    out.writeFieldName(field);
    if (value == null) {
      out.writeNull();
    } else if (value instanceof Double fraction) {
      out.writeNumber(fraction);
    } else {
      out.writeNumber(value.longValue());
    }
  }

  public void time(String field, @Nullable Instant time) throws IOException {
    text(field, time == null ? null : time.truncatedTo(ChronoUnit.MILLIS));
  }

  public void flag(String field, boolean value) throws IOException {
    out.writeBooleanField(field, value);
  }

  public void texts(String field, List<String> values) throws IOException {
    out.writeArrayFieldStart(field);
    for (String value : values) {
      out.writeString(value);
    }
    out.writeEndArray();
  }

  public void numbers(String field, List<Integer> values) throws IOException {
    out.writeArrayFieldStart(field);
    for (int value : values) {
      out.writeNumber(value);
    }
    out.writeEndArray();
  }

  public void textLists(String field, Map<String, List<String>> lists) throws IOException {
    out.writeObjectFieldStart(field);
    for (Map.Entry<String, List<String>> list : lists.entrySet()) {
      out.writeFieldName(list.getKey());
      out.writeArray(list.getValue().toArray(String[]::new), 0, list.getValue().size());
    }
    out.writeEndObject();
  }

  /** Writes an object, or null if there is no value. */
  public <T> void object(String field, @Nullable T value, Row<T> fields) throws IOException {
    if (value == null) {
      out.writeNullField(field);
    } else {
      out.writeObjectFieldStart(field);
      fields.write(value);
      out.writeEndObject();
    }
  }

  public <T> void rows(String field, Iterable<T> rows, Row<T> fields) throws IOException {
    out.writeArrayFieldStart(field);
    for (T row : rows) {
      out.writeStartObject();
      fields.write(row);
      out.writeEndObject();
    }
    out.writeEndArray();
  }

  /**
   * JSON itself escapes only the controls of ASCII. Others can command a terminal, or reorder a
   * line.
   */
  private static final class InvisibleCharacters extends CharacterEscapes {
    private static final long serialVersionUID = 1;
    private static final int DELETE = 0x7f;

    @Override
    public int[] getEscapeCodesForAscii() {
      int[] codes = standardAsciiEscapesForJSON();
      codes[DELETE] = ESCAPE_STANDARD;
      return codes;
    }

    /** It is asked for each half of a surrogate pair alone, so all of those are escaped. */
    @Override
    public @Nullable SerializableString getEscapeSequence(int character) {
      return switch (Character.getType(character)) {
        case Character.CONTROL,
            Character.FORMAT,
            Character.LINE_SEPARATOR,
            Character.PARAGRAPH_SEPARATOR,
            Character.SURROGATE ->
            new SerializedString("\\u" + HexFormat.of().toHexDigits((char) character));
        default -> null;
      };
    }
  }
}
