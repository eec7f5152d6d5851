package sandboxgc.cli.internal.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedWriter;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.concurrent.atomic.AtomicLong;
import sandboxgc.BytePath;
import sandboxgc.Progress;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.model.Words;
import sandboxgc.linux.internal.sys.Invocation;

/**
 * Standard output and error, always in UTF-8, with colour and a progress line only on a terminal.
 */
public final class Console {
  private static final String NAME = "sandbox-gc: ";
  private static final String CLEAR_LINE = "\r\033[K";
  private static final long PROGRESS_DELAY_NANOS = 300_000_000;

  /** The colours in use, by their ANSI codes. */
  public enum Color {
    BOLD(1),
    FAINT(2),
    RED(31),
    GREEN(32),
    YELLOW(33);

    private final int code;

    Color(int code) {
      this.code = code;
    }
  }

  private final PrintWriter out;
  private final PrintWriter err;
  private final int columns;
  private final int errorColumns;
  private final boolean colorful;
  private final boolean showsProgress;
  private boolean progressShown;
  private volatile String progressVerb = "removed";

  /** Each of the widths is 0 unless that stream is a terminal. */
  public Console(
      Writer out,
      Writer err,
      int columns,
      int errorColumns,
      boolean colorful,
      boolean showsProgress) {
    this.errorColumns = errorColumns;
    this.out = new PrintWriter(out);
    this.err = new PrintWriter(err, true);
    this.columns = columns;
    this.colorful = colorful;
    this.showsProgress = showsProgress;
  }

  public static Console standard(Host host) {
    int columns = Invocation.terminalColumns(1);
    int errorColumns = Invocation.terminalColumns(2);
    boolean dumb = BytePath.of("dumb").equals(host.variable("TERM"));
    BytePath noColor = host.variable("NO_COLOR");
    return new Console(
        writer(new StandardOutput()),
        writer(new FileOutputStream(FileDescriptor.err)),
        columns,
        errorColumns,
        columns > 0 && !dumb && (noColor == null || noColor.length() == 0),
        errorColumns > 0 && !dumb);
  }

  private static Writer writer(OutputStream stream) {
    return new BufferedWriter(new OutputStreamWriter(stream, UTF_8));
  }

  public PrintWriter out() {
    clearProgress();
    return out;
  }

  public PrintWriter err() {
    clearProgress();
    return err;
  }

  /** Returns a console that prints to standard error, which is a terminal. */
  public Console onStandardError() {
    return new Console(err(), err, errorColumns, errorColumns, colorful, false);
  }

  public boolean isTerminal() {
    return columns > 0;
  }

  /** Returns the terminal's width, or 0. */
  int columns() {
    return columns;
  }

  /** Returns a console like this one, of this width, that prints to a buffer. */
  public Console into(Writer buffer, int width) {
    return new Console(buffer, buffer, width, width, colorful, false);
  }

  public String paint(Color color, String text) {
    return colorful ? "\033[" + color.code + "m" + text + "\033[0m" : text;
  }

  public void println(String line) {
    out().println(line);
  }

  /** Returns the last line of a list that was cut short. */
  static String andMore(int count) {
    return "... and " + count + " more; --verbose lists them";
  }

  public void heading(String text) {
    out().println(paint(Color.BOLD, text));
  }

  /**
   * Prints {@code lead}, which takes up {@code indent} columns, and then text that a terminal gets
   * wrapped at blanks.
   */
  public void hanging(String lead, int indent, String text) {
    out().println(wrap(lead, indent, text, columns).stripTrailing());
  }

  /** Returns {@code lead} and the text, broken at blanks to fit. With 0 columns, it is one line. */
  public static String wrap(String lead, int indent, String text, int columns) {
    StringBuilder lines = new StringBuilder(lead);
    String rest = text;
    int room = columns - indent;
    while (room > 0 && rest.length() > room) {
      int blank = rest.lastIndexOf(' ', room);
      blank = blank > 0 ? blank : rest.indexOf(' ', room);
      if (blank < 0) {
        break;
      }
      lines.append(rest, 0, blank).append('\n').append(" ".repeat(indent));
      rest = rest.substring(blank + 1);
    }
    return lines.append(rest).toString();
  }

  public static String pad(String text, int width) {
    return text + " ".repeat(Math.max(0, width - width(text)));
  }

  /** Returns how many columns a terminal gives the text. */
  static int width(String text) {
    int width = 0;
    for (int at = 0; at < text.length(); at = text.offsetByCodePoints(at, 1)) {
      width += width(text.codePointAt(at));
    }
    return width;
  }

  /** Accents take no column; kana, Hangul, ideographs, full-width forms and emoji take two. */
  static int width(int character) {
    if (Character.getType(character) == Character.NON_SPACING_MARK) {
      return 0;
    }
    boolean wide =
        (character >= 0x2e80 && character <= 0xa4cf)
            || (character >= 0xac00 && character <= 0xd7a3)
            || (character >= 0xff01 && character <= 0xff60)
            || (character >= 0x1f300 && character <= 0x3ffff);
    return wide ? 2 : 1;
  }

  public static String padLeft(String text, int width) {
    return " ".repeat(Math.max(0, width - text.length())) + text;
  }

  /** Prints each line with the program's name before it. A terminal gets them wrapped. */
  public void error(String message) {
    out().flush();
    message.lines().forEach(line -> err().println(wrap(NAME, NAME.length(), line, errorColumns)));
  }

  /** Returns a listener that keeps one line up to date, once a run has taken a while. */
  public Progress progress() {
    long start = System.nanoTime();
    // The rate leaves out the time for planning, and for a question.
    AtomicLong counting = new AtomicLong(start);
    return (done, total, entries) -> {
      // A dry run removes nothing, so its count of entries stays 0.
      long now = System.nanoTime();
      if (entries == 0) {
        counting.set(now);
      }
      if (showsProgress && now - start > PROGRESS_DELAY_NANOS) {
        long rate = Math.round(entries * 1e9 / Math.max(1, now - counting.get()));
        showProgress(
            done
                + " of "
                + Words.count(total, "tree", "trees")
                + (entries == 0
                    ? " checked"
                    : ", "
                        + Words.count(entries, "entry", "entries")
                        + " "
                        + progressVerb
                        + ", "
                        + rate
                        + "/s"));
      }
    };
  }

  /** Sets the word that says what becomes of the entries in the progress line. */
  public void progressCounts(String verb) {
    progressVerb = verb;
  }

  private synchronized void showProgress(String line) {
    err.print(CLEAR_LINE + line);
    err.flush();
    progressShown = true;
  }

  private synchronized void clearProgress() {
    if (progressShown) {
      err.print(CLEAR_LINE);
      err.flush();
      progressShown = false;
    }
  }

  /** Returns false if some of the output could not be written. */
  public boolean flush() {
    err().flush();
    return !out.checkError();
  }
}
