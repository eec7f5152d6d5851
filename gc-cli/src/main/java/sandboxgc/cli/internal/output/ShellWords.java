package sandboxgc.cli.internal.output;

import sandboxgc.BytePath;

/** The words of a command that a user is told to type. */
public final class ShellWords {
  private ShellWords() {}

  /** The escapes of a printed path are those of bash's $'...'. */
  public static String of(BytePath path) {
    String text = path.toString();
    return text.matches("[\\w/.,:@%+=-]+") ? text : "$'" + text.replace("'", "\\'") + "'";
  }
}
