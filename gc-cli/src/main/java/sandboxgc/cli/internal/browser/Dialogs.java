package sandboxgc.cli.internal.browser;

import static java.util.Objects.requireNonNull;

import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jline.utils.AttributedString;
import org.jspecify.annotations.Nullable;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Console;

/** What takes over the keyboard for a while: a wait, a page of text, or a line to type. */
record Dialogs(Screen screen, Console console) {
  /** Keys that are typed during a shorter wait are kept for afterwards. */
  private static final int BRIEF_MILLIS = 400;

  static <T> Future<T> inBackground(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    Thread thread = new Thread(task, "sandbox-gc-browser");
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  /** Returns the result of work that is done. Its failure is thrown again. */
  static <T> T resultOf(Future<T> done) {
    try {
      return done.get();
    } catch (InterruptedException stopped) {
      throw new CancellationException();
    } catch (ExecutionException failure) {
      if (failure.getCause() instanceof UncheckedIOException unwritable) {
        throw new RefusedException(String.valueOf(unwritable.getMessage()), failure);
      } else if (failure.getCause() instanceof RuntimeException unchecked) {
        throw unchecked;
      }
      throw (Error) requireNonNull(failure.getCause());
    }
  }

  /** Shows the progress of work until it is done. If q stops it, that is a refusal. */
  <T> T await(List<String> behind, Supplier<String> progress, Callable<T> work) {
    Future<T> task = inBackground(work);
    try {
      task.get(BRIEF_MILLIS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException stopped) {
      throw new CancellationException();
    } catch (ExecutionException | TimeoutException unfinished) {
      while (!task.isDone()) {
        screen.paint(behind, footer(progress.get() + "   q stop"));
        if (List.of("q", "Escape").contains(screen.key())) {
          task.cancel(true);
          throw new RefusedException("stopped");
        }
      }
    }
    screen.invalidate();
    return resultOf(task);
  }

  /** Returns what a view prints, in lines that fit the screen. */
  List<String> lines(Consumer<Console> view) {
    StringWriter text = new StringWriter();
    view.accept(console.into(text, screen.columns()));
    List<String> lines = new ArrayList<>();
    for (String line : text.toString().lines().toList()) {
      for (AttributedString part :
          AttributedString.fromAnsi(line).columnSplitLength(screen.columns())) {
        lines.add(part.toAnsi());
      }
    }
    return lines;
  }

  /** Shows a view that can be scrolled, and returns the first key that does not scroll. */
  String page(Consumer<Console> view, String prompt) {
    List<String> lines = lines(view);
    int top = 0;
    while (true) {
      int height = Math.max(1, screen.rows() - 1);
      top = Math.max(0, Math.min(top, lines.size() - height));
      int below = lines.size() - top - height;
      screen.paint(
          lines.subList(top, lines.size()),
          footer(prompt + (below > 0 ? "   ↓ " + below + " more lines" : "")));
      String key = screen.key();
      Integer moved = moved(key, top, height, lines.size());
      if (moved == null) {
        return key;
      }
      top = moved;
    }
  }

  /** Returns where a key moves a position, or null if it is no key that moves. */
  static @Nullable Integer moved(String key, int position, int page, int count) {
    return switch (key) {
      case Screen.NO_KEY -> position;
      case "Down", "j" -> position + 1;
      case "Up", "k" -> position - 1;
      case "PageDown" -> position + page;
      case "PageUp" -> position - page;
      case "Home", "g" -> 0;
      case "End", "G" -> count - 1;
      default -> null;
    };
  }

  /** Reads a line in the footer. If Escape ends it, that is a refusal. */
  String ask(List<String> behind, String question) {
    StringBuilder answer = new StringBuilder();
    while (true) {
      screen.paint(behind, footer(question + " " + answer + "_"));
      String key = screen.key();
      if (key.equals("Enter")) {
        return answer.toString().strip();
      } else if (key.equals("Escape")) {
        throw new RefusedException("cancelled");
      } else if (key.equals("Backspace") && !answer.isEmpty()) {
        answer.setLength(answer.offsetByCodePoints(answer.length(), -1));
      } else if (key.codePointCount(0, key.length()) == 1) {
        answer.append(key);
      }
    }
  }

  String footer(String text) {
    return Screen.reversed(Screen.fit(" " + text, screen.columns()));
  }
}
