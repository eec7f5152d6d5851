package sandboxgc.cli.internal.output;

import java.math.BigDecimal;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.CgroupUsage;
import sandboxgc.internal.cgroup.UsageFields;
import sandboxgc.internal.model.Sizes;

/** A cgroup's figures for people. */
public final class UsageText {
  private UsageText() {}

  /** Returns the main figures that are known, on one line. */
  static String summary(CgroupUsage usage) {
    Map<String, @Nullable Long> fields = UsageFields.of(usage);
    return Stream.of(
            "cpu_usec", "memory_peak_bytes", "oom_kills", "io_read_bytes", "io_write_bytes")
        .filter(field -> fields.get(field) != null)
        .map(field -> label(field) + " " + value(field, fields.get(field)))
        .collect(Collectors.joining(", "));
  }

  public static void print(Console console, CgroupUsage usage) {
    UsageFields.of(usage)
        .forEach(
            (field, figure) ->
                console.println(Console.pad(label(field), 13) + value(field, figure)));
  }

  private static String label(String field) {
    return field.replace("_usec", "").replace("_bytes", "").replace('_', ' ');
  }

  private static String value(String field, @Nullable Long figure) {
    if (figure == null) {
      return "unknown";
    }
    if (field.endsWith("_usec")) {
      return BigDecimal.valueOf(figure / 1000, 3).toPlainString() + " s";
    }
    return field.endsWith("_bytes") ? Sizes.format(figure) : figure.toString();
  }
}
