package sandboxgc.internal.model;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import sandboxgc.BytePath;

/** Reads and writes durations. */
public final class Durations {
  private static final long SECOND = 1_000_000_000L;
  private static final long HOUR = 3_600 * SECOND;
  private static final long DAY = 24 * HOUR;
  private static final Duration LONGEST = Duration.ofDays(36_500);
  private static final int MOST_CHARACTERS = 100;
  private static final String HINT = "write it like 90s, 15m, 1h30m or 7d";

  private Durations() {}

  /** Compiled on first use: most runs parse no duration. */
  private static final class Syntax {
    static final Pattern PART =
        Pattern.compile("\\G[\\h,]*(\\d+(?:\\.\\d+)?|\\.\\d+)\\h*([a-zA-Z]*)");
    static final Pattern ISO =
        Pattern.compile(
            "(?i)P(?=.)([\\d.]+W)?([\\d.]+D)?(?:T(?=.)([\\d.]+H)?([\\d.]+M)?([\\d.]+S)?)?");
  }

  /** Parses {@code 1h30m}, {@code 7 Days}, {@code 1.5weeks} or ISO 8601. */
  public static Duration parse(String text) {
    String trimmed = text.strip();
    if (trimmed.length() > MOST_CHARACTERS) {
      throw new IllegalArgumentException("too long for a duration; " + HINT);
    }
    Matcher iso = Syntax.ISO.matcher(trimmed);
    String parts =
        iso.matches()
            ? trimmed.toLowerCase(Locale.ROOT).replace("p", "").replace("t", "")
            : trimmed;
    Matcher part = Syntax.PART.matcher(parts);
    BigDecimal nanos = BigDecimal.ZERO;
    int end = 0;
    long unit = 0;
    while (part.find()) {
      if (part.group(2).isEmpty()) {
        throw bad(
            text,
            trimmed.matches("\\d+[-/:]\\d.*")
                ? "is a date or a time of day, not a duration"
                : "has a number without a unit");
      }
      // After hours, as in 1H30M, an M cannot mean months.
      unit = unit == HOUR && part.group(2).equals("M") ? 60 * SECOND : unit(part.group(2), text);
      nanos = nanos.add(new BigDecimal(part.group(1)).multiply(BigDecimal.valueOf(unit)));
      end = part.end();
    }
    if (end == 0 || end < parts.length()) {
      throw bad(text, trimmed.startsWith("-") ? "is negative" : "is not a duration");
    }
    if (nanos.compareTo(BigDecimal.valueOf(LONGEST.toNanos())) > 0) {
      throw bad(text, "is more than 100 years");
    }
    return Duration.ofNanos(nanos.longValue());
  }

  private static long unit(String unit, String text) {
    if (unit.equals("M")) {
      throw new IllegalArgumentException(
          "'"
              + BytePath.of(text)
              + "' could mean minutes or months; write m for minutes, or count the days");
    }
    return switch (unit.toLowerCase(Locale.ROOT)) {
      case "ns" -> 1;
      case "us" -> 1_000;
      case "ms", "msec", "msecs", "millisecond", "milliseconds" -> 1_000_000;
      case "s", "sec", "secs", "second", "seconds" -> SECOND;
      case "m", "min", "mins", "minute", "minutes" -> 60 * SECOND;
      case "h", "hr", "hrs", "hour", "hours" -> HOUR;
      case "d", "day", "days" -> DAY;
      case "w", "wk", "wks", "week", "weeks" -> 7 * DAY;
      default -> throw bad(text, "has the unknown unit '" + unit + "'");
    };
  }

  private static IllegalArgumentException bad(String text, String why) {
    return new IllegalArgumentException("'" + BytePath.of(text) + "' " + why + "; " + HINT);
  }

  /** Writes the two largest units, such as {@code 2d19h}. {@link #parse} reads it. */
  public static String format(Duration duration) {
    long[] amounts = {
      duration.toDays(), duration.toHoursPart(), duration.toMinutesPart(), duration.toSecondsPart()
    };
    for (int i = 0; i < amounts.length; i++) {
      if (amounts[i] > 0) {
        boolean more = i + 1 < amounts.length && amounts[i + 1] > 0;
        return ""
            + amounts[i]
            + "dhms".charAt(i)
            + (more ? "" + amounts[i + 1] + "dhms".charAt(i + 1) : "");
      }
    }
    return duration.toMillis() > 0 ? duration.toMillis() + "ms" : "0s";
  }
}
