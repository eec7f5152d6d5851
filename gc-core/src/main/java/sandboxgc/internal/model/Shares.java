package sandboxgc.internal.model;

import java.math.BigDecimal;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import sandboxgc.BytePath;

/** Reads and writes parts of a whole. */
public final class Shares {
  private static final Pattern SHARE =
      Pattern.compile("(\\d{1,9}(?:\\.\\d{1,20})?|\\.\\d{1,20})\\h*(%?)");

  private Shares() {}

  /** Parses {@code 85%}, {@code 85 %} or {@code 0.85} to a number from 0 to 1. */
  public static double parse(String text) {
    Matcher share = SHARE.matcher(text.strip());
    if (!share.matches()) {
      throw new IllegalArgumentException(
          "'" + BytePath.of(text) + "' is not a share; write it like 85% or 0.85");
    }
    BigDecimal value =
        new BigDecimal(share.group(1)).movePointLeft(share.group(2).isEmpty() ? 0 : 2);
    if (value.compareTo(BigDecimal.ONE) > 0) {
      throw new IllegalArgumentException(
          "'" + BytePath.of(text) + "' is more than the whole; write it like 85% or 0.85");
    }
    return value.doubleValue();
  }

  /** Writes a percentage, to one decimal place where that is not zero. */
  public static String format(double share) {
    long tenths = Math.round(share * 1000);
    return tenths / 10 + (tenths % 10 == 0 ? "" : "." + tenths % 10) + "%";
  }
}
