package sandboxgc.cli.internal.config;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import sandboxgc.BytePath;
import sandboxgc.internal.model.Durations;

/**
 * Parsers of the plainer kinds of value. Each throws {@link IllegalArgumentException} with a
 * message for people.
 */
public final class Values {
  private static final int MOST_SOCKET_BYTES = 100;
  private static final int HIGHEST_PORT = 65_535;

  private Values() {}

  static boolean truth(String text) {
    return switch (text.strip().toLowerCase(Locale.ROOT)) {
      case "true", "yes", "on", "1" -> true;
      case "false", "no", "off", "0" -> false;
      default -> throw bad(text, "is neither true nor false");
    };
  }

  public static long whole(String text, long least, long most) {
    long number;
    try {
      number = Long.parseLong(text.strip());
    } catch (NumberFormatException malformed) {
      throw bad(text, "is not a whole number");
    }
    if (number < least || number > most) {
      throw bad(text, number < least ? "is less than " + least : "is more than " + most);
    }
    return number;
  }

  /** Parses a duration that may be negative. */
  public static Duration delay(String text) {
    return text.startsWith("-")
        ? Durations.parse(text.substring(1)).negated()
        : Durations.parse(text);
  }

  public static Duration duration(String text) {
    return Durations.parse(text);
  }

  static Duration positiveDuration(String text) {
    Duration duration = Durations.parse(text);
    if (duration.toMillis() == 0) {
      throw bad(text, "must be more than zero");
    }
    return duration;
  }

  static <T extends Enum<T>> T oneOf(String text, T[] choices) {
    List<String> words =
        Arrays.stream(choices).map(choice -> choice.name().toLowerCase(Locale.ROOT)).toList();
    int chosen = words.indexOf(text.strip().toLowerCase(Locale.ROOT));
    if (chosen < 0) {
      throw bad(text, "is not one of " + String.join(", ", words));
    }
    return choices[chosen];
  }

  static BytePath absolutePath(String text) {
    if (!text.startsWith("/") || text.indexOf('\0') >= 0) {
      throw bad(text, "is not an absolute path");
    }
    return BytePath.of(text);
  }

  static BytePath socketPath(String text) {
    BytePath path = absolutePath(text);
    if (path.length() > MOST_SOCKET_BYTES) {
      throw bad(
          text, "is too long: a socket's path can have " + MOST_SOCKET_BYTES + " bytes at most");
    }
    return path;
  }

  static InetSocketAddress address(String text) {
    String address = text.strip();
    int colon = address.lastIndexOf(':');
    if (colon <= 0) {
      throw bad(text, "is not an address such as 127.0.0.1:9747");
    }
    return InetSocketAddress.createUnresolved(
        address.substring(0, colon), (int) whole(address.substring(colon + 1), 1, HIGHEST_PORT));
  }

  private static IllegalArgumentException bad(String text, String why) {
    return new IllegalArgumentException("'" + BytePath.of(text) + "' " + why);
  }
}
