package sandboxgc.cli.internal.browser;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.Explanation;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.output.Confirmation;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.ExplanationView;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.inspect.DirectorySizes;
import sandboxgc.internal.inspect.SizedEntry;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.service.ServiceListener;

/** What each key does. */
public final class Browser {
  private static final int DIRECTORIES_REMEMBERED = 100_000;
  private static final String KEYS =
      "space mark  d delete  p pin  e explain  s sort  ? help  q quit";
  private static final String ANY_KEY = "Press a key to go back.";
  private static final String HELP =
      """
      ↑ ↓ j k     Move; also PgUp, PgDn, Home and End.
      → Enter l   Open the directory.
      ← h         Go back.
      s           Sort by size, age, number of files, or name.
      r           Measure again.
      e           Explain why the entry is kept, or when it will be deleted.
      space       Mark or unmark the entry.
      d           Show the plan to delete what is marked, or else this entry.
                  Only y then deletes, for good.
      p u         Pin the entry, so that nothing deletes it; unpin it.
      q           Quit.

      AGE is the time since the last change inside. Hard links share one size.
      A mount point has the size of the files it hides; open it to see the mount.
      """;

  private final Session session;
  private final Config config;
  private final GcService service;
  private final Dialogs dialogs;
  private final Function<List<BytePath>, Report> deleter;
  private final Map<BytePath, SizedEntry> marked = new LinkedHashMap<>();
  private final BytePath top;
  private DirectorySizes sizes;
  private Verdicts verdicts;
  private Folder folder;
  private String message = "";

  private Browser(
      Session session, Config config, Screen screen, Function<List<BytePath>, Report> deleter) {
    this.deleter = deleter;
    this.session = session;
    this.config = config;
    service = session.assemble(config, config.options(), ServiceListener.NONE);
    dialogs = new Dialogs(screen, session.console());
    DirectorySizes first = newSizes(session, config);
    sizes = first;
    top = first.resolve(config.chosen().get(0).path());
    folder = new Folder(measure(dialogs, first, List.of(), top), Folder.Order.SIZE);
    verdicts = newVerdicts(service, config, top);
  }

  /**
   * Browses the configuration's one chosen directory until the user quits.
   *
   * @param deleter gets the paths whose deletion the user has seen planned, and confirmed
   */
  public static void browse(
      Session session, Config config, Function<List<BytePath>, Report> deleter) {
    Console console = session.console();
    if (!Confirmation.isPossible()
        || !console.isTerminal()
        || BytePath.of("dumb").equals(session.host().variable("TERM"))) {
      throw new RefusedException("du -i needs a terminal; leave out -i for a table");
    }
    session.paths().leaveWorkingDirectory();
    try (Screen screen = new Screen(console.out())) {
      Browser browser = new Browser(session, config, screen, deleter);
      try {
        browser.run();
      } finally {
        browser.verdicts.close();
      }
    }
  }

  private static DirectorySizes newSizes(Session session, Config config) {
    return new DirectorySizes(session.watchdog(), config.options(), DIRECTORIES_REMEMBERED);
  }

  private static Verdicts newVerdicts(GcService service, Config config, BytePath top) {
    if (config.hasOwnPolicy()) {
      return new Verdicts(service, config.chosen(), config.chosen().get(0));
    }
    List<Root> near =
        config.roots().stream()
            .filter(root -> root.path().startsWith(top) || top.startsWith(root.path()))
            .toList();
    return new Verdicts(service, near, null);
  }

  private static DirectorySizes.Listing measure(
      Dialogs dialogs, DirectorySizes sizes, List<String> behind, BytePath directory) {
    long before = sizes.entriesSeen();
    return dialogs.await(
        behind,
        () -> "Measuring: " + Words.count(sizes.entriesSeen() - before, "file", "files"),
        () -> sizes.list(directory, any -> true));
  }

  private void run() {
    while (true) {
      dialogs.screen().paint(lines(), dialogs.footer(footer()));
      String key = dialogs.screen().key();
      message = key.equals(Screen.NO_KEY) ? message : "";
      if (key.equals("q")) {
        return;
      }
      try {
        press(key);
      } catch (RefusedException refusal) {
        message = refusal.getMessage();
        if (message.length() >= dialogs.screen().columns() || message.contains("\n")) {
          List<String> text = message.lines().toList();
          message = "";
          dialogs.page(out -> text.forEach(line -> out.hanging("", 0, line)), ANY_KEY);
        }
      }
    }
  }

  private FolderView view() {
    return new FolderView(dialogs, sizes, verdicts, marked.keySet());
  }

  private List<String> lines() {
    return view().lines(folder);
  }

  private String footer() {
    if (!message.isEmpty()) {
      return message;
    }
    if (!marked.isEmpty()) {
      long bytes =
          marked.values().stream()
              .filter(
                  entry -> Ancestors.andSelf(entry.path().parent()).noneMatch(marked::containsKey))
              .mapToLong(SizedEntry::bytes)
              .sum();
      return marked.size()
          + " marked, "
          + Sizes.format(bytes)
          + "   d see the plan  space unmark  q quit";
    }
    return KEYS + (problems().isEmpty() ? "" : "  ! problems");
  }

  private List<String> problems() {
    List<String> problems = new ArrayList<>(folder.listing.problems());
    problems.addAll(verdicts.problem().lines().toList());
    return problems;
  }

  private void press(String key) {
    Integer moved = Dialogs.moved(key, folder.cursor(), view().height(), folder.entries.size());
    if (moved != null) {
      folder.moveTo(moved);
    }
    SizedEntry selected = folder.selected();
    switch (key) {
      case "Left", "h", "Backspace" -> {
        if (!folder.path().equals(top)) {
          show(folder.path().parent(), folder.path());
        }
      }
      case "d" -> delete(confirmDeletion());
      case "s" -> folder = new Folder(folder.listing, folder.order.next());
      case "r" -> {
        sizes = newSizes(session, config);
        show(folder.path(), selected == null ? top : selected.path());
        planAgain();
      }
      case "?" -> dialogs.page(out -> out.out().print(HELP), ANY_KEY);
      case "!" ->
          dialogs.page(out -> problems().forEach(line -> out.hanging("", 0, line)), ANY_KEY);
      default -> {
        if (selected != null) {
          press(key, selected);
        }
      }
    }
  }

  private void press(String key, SizedEntry entry) {
    BytePath path = entry.path();
    switch (key) {
      case Screen.NO_KEY -> verdicts.ask(path);
      case "Right", "l", "Enter" -> open(entry);
      case " " -> {
        if (marked.remove(path) == null) {
          marked.put(path, entry);
        }
        folder.moveTo(folder.cursor() + 1);
      }
      case "e" -> {
        Explanation why = await("Checking", () -> verdicts.explain(path));
        dialogs.page(new ExplanationView(why, null)::print, ANY_KEY);
      }
      case "p" -> pin(path);
      case "u" -> {
        boolean hadPin = !await("Unpinning", () -> service.unpin(path)).isEmpty();
        message =
            hadPin
                ? "Unpinned; e says if anything else keeps it."
                : "This entry has no pin of its own; e says why it is kept.";
        planAgain();
      }
      default -> {}
    }
  }

  private void open(SizedEntry entry) {
    MountRow mount = sizes.table().visibleAt(entry.path()).row();
    if (mount.target().equals(entry.path()) && mount.mayHang()) {
      message = "This " + mount.type() + " mount may hang; to browse it, start du -i on its path.";
    } else if (entry.status().isDirectory()) {
      show(entry.path(), entry.path());
    }
  }

  private void pin(BytePath path) {
    String typed = dialogs.ask(lines(), "Pin for how long, such as 7d (until unpinned):");
    Duration length;
    try {
      length = typed.isEmpty() ? null : Durations.parse(typed);
    } catch (IllegalArgumentException bad) {
      throw new RefusedException(String.valueOf(bad.getMessage()), bad);
    }
    String reason = dialogs.ask(lines(), "Reason:");
    await("Pinning", () -> service.pin(path, length, reason));
    message = "Pinned; u unpins it.";
    planAgain();
  }

  private void show(BytePath directory, BytePath selected) {
    folder = new Folder(measure(dialogs, sizes, lines(), directory), folder.order);
    folder.select(selected);
  }

  private void planAgain() {
    verdicts.close();
    verdicts = newVerdicts(service, config, top);
  }

  private <T> T await(String activity, Callable<T> work) {
    return dialogs.await(lines(), () -> activity + "…", work);
  }

  private void delete(List<BytePath> paths) {
    if (paths.isEmpty()) {
      return;
    }
    Report report = dialogs.screen().outside(() -> deleter.apply(paths));
    dialogs.screen().dropKeys();
    marked.clear();
    sizes.forget(paths);
    planAgain();
    // The user may have marked a directory, and then opened it.
    BytePath survivor =
        Ancestors.andSelf(folder.path())
            .filter(directory -> paths.stream().noneMatch(directory::startsWith))
            .findFirst()
            .orElse(top);
    int cursor = survivor.equals(folder.path()) ? folder.cursor() : 0;
    show(survivor, survivor);
    folder.moveTo(cursor);
    message = Reports.totals(report);
    if (report.results().stream().anyMatch(row -> row.outcome().stays())) {
      dialogs.page(
          out -> new ReportTable(out, true, List.of()).print(report, any -> true), ANY_KEY);
    }
  }

  /** Returns the paths that the plan removes, if the user agrees to it. */
  private List<BytePath> confirmDeletion() {
    SizedEntry selected = folder.selected();
    if (marked.isEmpty() && selected == null) {
      return List.of();
    }
    List<SizedEntry> chosen =
        marked.isEmpty() ? List.of(requireNonNull(selected)) : List.copyOf(marked.values());
    Report plan =
        await(
            "Planning",
            () ->
                service.collect(
                    chosen.stream().map(SizedEntry::path).toList(),
                    config.options().toBuilder().dryRun(true).countBytes(true).build()));
    // The paths are resolved, so the plan has another only if a job has made a link of a parent.
    Set<BytePath> planned = plan.results().stream().map(Result::path).collect(Collectors.toSet());
    refuseReplaced(chosen, entry -> !planned.contains(entry.path()));
    List<BytePath> going =
        plan.results().stream()
            .filter(row -> row.outcome() == Outcome.WOULD_REMOVE)
            .map(Result::path)
            .toList();
    dialogs.screen().dropKeys();
    String key =
        dialogs.page(
            out -> new ReportTable(out, true, List.of()).print(plan, any -> true),
            going.isEmpty()
                ? "Nothing can be deleted. " + ANY_KEY
                : config.options().dryRun()
                    ? "dry-run is set, so nothing is deleted. " + ANY_KEY
                    : "Delete "
                        + Words.count(going.size(), "path", "paths")
                        + " for good, and free "
                        + Sizes.format(requireNonNull(plan.bytes()))
                        + "? [y/N]");
    if (!key.equalsIgnoreCase("y")) {
      return List.of();
    }
    // A job may have taken the name while the user was reading.
    refuseReplaced(chosen, entry -> going.contains(entry.path()) && !sizes.isStillThere(entry));
    return going;
  }

  private void refuseReplaced(List<SizedEntry> chosen, Predicate<SizedEntry> isReplaced) {
    for (SizedEntry entry : chosen) {
      if (isReplaced.test(entry)) {
        marked.remove(entry.path());
        throw new RefusedException(
            entry.path()
                + " has been replaced or removed, so nothing was deleted; r measures again");
      }
    }
  }
}
