package sandboxgc.cli.internal.browser;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.jline.terminal.Attributes;
import org.jline.terminal.KeyEvent;
import org.jline.terminal.KeyParser;
import org.jline.terminal.Terminal;
import org.jline.terminal.TerminalBuilder;
import org.jline.utils.AttributedString;
import org.jline.utils.NonBlockingReader;
import sandboxgc.RefusedException;
import sandboxgc.linux.internal.sys.Invocation;

/** The whole terminal, with keys as they are pressed. Closing it brings back what was there. */
final class Screen implements AutoCloseable {
  /** Stands for a key when none was pressed. */
  static final String NO_KEY = "";

  private static final int TICK_MILLIS = 100;
  private static final int SEQUENCE_MILLIS = 50;
  private static final int CONTROL_C = 3;
  // The alternate screen, no cursor, and no line wrap, in case the terminal counts widths
  // differently.
  private static final String OPEN = "\033[?1049h\033[?25l\033[?7l";
  private static final String CLOSE = "\033[?7h\033[?25h\033[?1049l";

  /** Keys that tmux, screen, rxvt and the Linux console send differently from xterm. */
  private static final Map<String, String> SPELLINGS =
      Map.of(
          "\033[1~", "\033[H", "\033[7~", "\033[H", "\033[4~", "\033[F", "\033[8~", "\033[F", "\n",
          "\r", "\b", "\177");

  private final Terminal terminal;
  private final PrintWriter out;
  private final Attributes cooked;
  private String painted = "";
  private boolean isAlternate;

  Screen(PrintWriter out) {
    this.out = out;
    try {
      // The other providers unpack a native library into /tmp, which may be full.
      terminal =
          TerminalBuilder.builder()
              .system(true)
              .provider("exec")
              .dumb(false)
              .graphemeCluster(false)
              .nativeSignals(false)
              .encoding(UTF_8)
              .build();
    } catch (IOException | IllegalStateException failure) {
      throw new RefusedException(
          "du -i cannot take over the terminal; it needs stty, tty, test and /dev/pts", failure);
    }
    cooked = terminal.getAttributes();
    takeTerminal();
  }

  private void takeTerminal() {
    terminal.enterRawMode();
    // Ctrl-C then comes as a key, and the screen is restored before the process ends.
    Attributes raw = terminal.getAttributes();
    raw.setLocalFlag(Attributes.LocalFlag.ISIG, false);
    terminal.setAttributes(raw);
    out.print(OPEN);
    isAlternate = true;
    invalidate();
  }

  /** Runs work on the ordinary screen, where its output stays and Ctrl-C is a signal. */
  <T> T outside(Supplier<T> work) {
    leaveAlternateScreen();
    terminal.setAttributes(cooked);
    try {
      return work.get();
    } finally {
      out.flush();
      // After a signal, JLine has closed the terminal, and the process is ending.
      if (!Thread.currentThread().isInterrupted()) {
        takeTerminal();
      }
    }
  }

  /** Leaving twice would move the cursor back over what was printed since. */
  private void leaveAlternateScreen() {
    out.print(isAlternate ? CLOSE : "");
    out.flush();
    isAlternate = false;
  }

  int columns() {
    return Invocation.terminalColumns(1);
  }

  int rows() {
    return Invocation.terminalRows(1);
  }

  /** Shows these lines from the top, and the footer in the last row. They may have colours. */
  void paint(List<String> lines, String footer) {
    StringBuilder frame = new StringBuilder();
    int rows = rows();
    int columns = columns();
    for (int row = 1; row <= rows; row++) {
      String line = row == rows ? footer : row <= lines.size() ? lines.get(row - 1) : "";
      frame.append("\033[" + row + ";1H\033[K");
      frame.append(AttributedString.fromAnsi(line).columnSubSequence(0, columns).toAnsi());
    }
    if (!painted.contentEquals(frame)) {
      painted = frame.toString();
      out.print(painted);
      out.flush();
    }
  }

  /** Forces the next paint, since a warning may have been printed over the screen. */
  void invalidate() {
    painted = "";
  }

  /**
   * Waits briefly for a key. Returns its character, a name such as "Up" or "Enter", or {@link
   * #NO_KEY}.
   *
   * @throws CancellationException on Ctrl-C or a signal, or if the terminal has gone
   */
  String key() {
    int first = read(TICK_MILLIS);
    if (first == NonBlockingReader.READ_EXPIRED) {
      return NO_KEY;
    }
    StringBuilder typed = new StringBuilder().append((char) first);
    if (Character.isHighSurrogate((char) first)) {
      return typed.append((char) read(SEQUENCE_MILLIS)).toString();
    }
    while (typed.toString().matches("\033(O|\\[[0-9;]*)?")) {
      int next = read(SEQUENCE_MILLIS);
      if (next < 0) {
        break;
      }
      typed.append((char) next);
    }
    return name(typed.toString());
  }

  private static String name(String typed) {
    KeyEvent key = KeyParser.parse(SPELLINGS.getOrDefault(typed, typed.replace("\033O", "\033[")));
    return switch (key.getType()) {
      case Arrow -> key.getArrow().name();
      case Special -> key.getSpecial().name();
      default -> Character.isISOControl(typed.charAt(0)) ? NO_KEY : typed;
    };
  }

  private int read(int millis) {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException();
    }
    try {
      int character = terminal.reader().read(millis);
      if (character == NonBlockingReader.EOF || character == CONTROL_C) {
        throw new CancellationException();
      }
      return character;
    } catch (IOException gone) {
      throw new CancellationException(gone.toString());
    }
  }

  /** Forgets what was typed ahead, so that it cannot answer a question. */
  void dropKeys() {
    int dropped;
    do {
      dropped = read(SEQUENCE_MILLIS);
    } while (dropped != NonBlockingReader.READ_EXPIRED);
  }

  /** Pads or shortens plain text to a width. What is left out is the middle. */
  static String fit(String text, int width) {
    AttributedString whole = new AttributedString(text);
    int length = whole.columnLength();
    if (length <= width || width < 2) {
      return text + " ".repeat(Math.max(0, width - length));
    }
    int head = (width - 1) / 2;
    int tail = whole.length();
    while (whole.subSequence(text.offsetByCodePoints(tail, -1), whole.length()).columnLength()
        < width - head) {
      tail = text.offsetByCodePoints(tail, -1);
    }
    return fit(whole.columnSubSequence(0, head) + "…" + text.substring(tail), width);
  }

  static String reversed(String text) {
    return "\033[7m" + text + "\033[0m";
  }

  @Override
  public void close() {
    leaveAlternateScreen();
    try {
      terminal.close();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
