package sandboxgc.cli.internal.browser;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Console.Color;
import sandboxgc.internal.inspect.DirectorySizes;
import sandboxgc.internal.inspect.SizedEntry;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.mount.MountTable;

/** Draws a {@link Folder}: a title, a row for each entry, and details of the selected one. */
record FolderView(Dialogs dialogs, DirectorySizes sizes, Verdicts verdicts, Set<BytePath> marked) {
  private static final int DETAIL_LINES = 5;
  private static final int AMOUNT = 10;
  private static final int BAR = 8;
  private static final int OWNER = 8;
  private static final int AGE = 5;
  private static final int VERDICT = 15;

  /** Returns how many entries fit between the two lines of the title and the details. */
  int height() {
    return Math.max(1, dialogs.screen().rows() - DETAIL_LINES - 4);
  }

  List<String> lines(Folder folder) {
    Console console = dialogs.console();
    int width = dialogs.screen().columns();
    List<SizedEntry> shown = folder.inView(height());
    Map<BytePath, String> words = verdicts.words();
    int verdictWidth =
        shown.stream().mapToInt(entry -> word(entry, words).length()).max().orElse(0);
    verdictWidth =
        verdictWidth == 0 ? 0 : Math.min(VERDICT, Math.max(verdictWidth, "VERDICT".length())) + 1;
    List<String> lines = new ArrayList<>();
    lines.add(title(folder, width));
    lines.add(
        console.paint(
            Color.FAINT,
            Console.padLeft(folder.order == Folder.Order.FILES ? "FILES" : "SIZE", AMOUNT + 1)
                + " ".repeat(BAR + 2)
                + Screen.fit("OWNER", OWNER)
                + Console.padLeft("AGE", AGE)
                + " "
                + (verdictWidth == 0 ? "" : Screen.fit("VERDICT", verdictWidth))
                + "NAME"));
    for (SizedEntry entry : shown) {
      lines.add(row(folder, entry, word(entry, words), verdictWidth, width));
    }
    SizedEntry selected = folder.selected();
    if (selected == null) {
      lines.add("  (empty)");
      return lines;
    }
    while (lines.size() < height() + 2) {
      lines.add("");
    }
    String position =
        " " + (folder.cursor() + 1) + " of " + folder.entries.size() + ", by " + folder.order + " ";
    lines.add(
        console.paint(Color.FAINT, "--" + position.toLowerCase(Locale.ROOT) + "-".repeat(width)));
    lines.add(console.paint(Color.BOLD, Screen.fit(selected.path().toString(), width)));
    lines.add(Screen.fit(facts(selected), width));
    lines.addAll(
        dialogs.lines(
            out -> verdicts.sentences(selected.path()).forEach(line -> out.hanging("", 0, line))));
    return lines;
  }

  private static String title(Folder folder, int width) {
    Double full = folder.listing.disk().blocks();
    String totals =
        "  "
            + Sizes.format(folder.bytes)
            + " in "
            + Words.count(folder.files, "file", "files")
            + (full == null ? " " : "; disk " + Shares.format(full) + " full ");
    return Screen.reversed(Screen.fit(" " + folder.path(), width - totals.length()) + totals);
  }

  private String row(Folder folder, SizedEntry entry, String word, int verdictWidth, int width) {
    boolean isMarked = marked.contains(entry.path());
    boolean isDirectory = entry.status().isDirectory();
    long amount = folder.amount(entry);
    String figure =
        (isMarked ? "*" : " ")
            + Console.padLeft(
                folder.order == Folder.Order.FILES ? "" + amount : Sizes.format(amount), AMOUNT);
    String bar = " " + Screen.fit(bar(amount, folder.most), BAR) + " ";
    String facts = Screen.fit(sizes.ownerOf(entry), OWNER) + Console.padLeft(age(entry), AGE) + " ";
    String verdict = verdictWidth == 0 ? "" : Screen.fit(word, verdictWidth - 1) + " ";
    String name =
        Screen.fit(
            entry.path().name() + (isDirectory ? "/" : entry.status().isLink() ? "@" : ""),
            width - figure.length() - (BAR + 2) - (OWNER + AGE + 1) - verdictWidth);
    if (entry.equals(folder.selected())) {
      return Screen.reversed(figure + bar + facts + verdict + name);
    }
    Console console = dialogs.console();
    return (isMarked ? console.paint(Color.RED, figure) : figure)
        + console.paint(Color.GREEN, bar)
        + facts
        + console.paint(
            word.startsWith("would") || word.endsWith("remove") ? Color.RED : Color.YELLOW, verdict)
        + (isMarked
            ? console.paint(Color.RED, name)
            : isDirectory ? console.paint(Color.BOLD, name) : name);
  }

  private static String bar(long amount, long most) {
    int eighths = most == 0 ? 0 : (int) Math.round(8.0 * BAR * amount / most);
    return "█".repeat(eighths / 8) + " ▏▎▍▌▋▊▉".substring(eighths % 8, eighths % 8 + 1).strip();
  }

  /** Gives only the largest unit, such as "3d". */
  private static String age(SizedEntry entry) {
    long seconds = Math.max(0, Duration.between(entry.modified(), Instant.now()).toSeconds());
    Duration age = Duration.ofSeconds(seconds);
    return age.toDays() > 999
        ? age.toDays() / 365 + "y"
        : Durations.format(age).replaceFirst("(\\D)\\d.*", "$1");
  }

  private String word(SizedEntry entry, Map<BytePath, String> words) {
    boolean isMountPoint = sizes.table().visibleAt(entry.path()).target().equals(entry.path());
    return words.getOrDefault(entry.path(), isMountPoint ? "mount" : "");
  }

  private String facts(SizedEntry entry) {
    MountTable table = sizes.table();
    List<BytePath> mounts = table.mountPointsIn(entry.path());
    String facts =
        (entry.status().isDirectory()
                ? Words.count(entry.entries() - 1, "file", "files") + ", "
                : "")
            + "modified "
            + Times.relative(entry.modified(), Instant.now());
    if (mounts.isEmpty()) {
      return facts;
    }
    BytePath first = mounts.get(0);
    return facts
        + "; "
        + Words.count(mounts.size(), "mount", "mounts")
        + ": "
        + table.visibleAt(first).row().type()
        + " on "
        + (first.equals(entry.path()) ? "it" : first.relativeTo(entry.path()))
        + (mounts.size() > 1 ? ", …" : "");
  }
}
