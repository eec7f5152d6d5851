package sandboxgc.cli.internal.output;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SpaceReport;
import sandboxgc.internal.inspect.ScanReport;
import sandboxgc.internal.inspect.SizedEntry;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;

/**
 * A {@link ScanReport} as JSON, for people, and as a first configuration.
 *
 * @param sources the flags that name the scan's configuration and state
 */
public record ScanView(ScanReport scan, boolean complete, String sources) {
  private static final int SHOWN = 5;
  private static final int AMOUNT = 10;
  private static final long NEARLY_EMPTY = 1 << 20;

  /** A command to type next. */
  private record Step(String purpose, String command) {}

  public List<String> problems() {
    return scan.problems();
  }

  public void write(Json json) throws IOException {
    json.rows(
        "filesystems",
        scan.filesystems(),
        filesystem -> {
          json.path("path", filesystem.path());
          json.text("type", filesystem.type());
          ReportJson.disk(json, filesystem.disk());
        });
    json.rows(
        "skipped",
        scan.skipped(),
        mount -> {
          json.path("path", mount.target());
          json.text("type", mount.type());
        });
    json.rows(
        "agents",
        scan.agents(),
        agent -> {
          json.text("layout", agent.layout());
          json.path("path", agent.path());
          json.flag("configured", agent.isConfigured());
          json.number("reclaimable_bytes", agent.reclaimableBytes());
        });
    write(json, "largest_directories", scan.directories());
    write(json, "largest_files", scan.files());
    write(json, "hidden", scan.hidden());
    SpaceJson.files(json, "deleted", scan.deleted());
    json.texts("unseen", scan.unseen());
    json.texts("next", steps().stream().map(Step::command).toList());
    json.rows("problems", scan.problems(), problem -> json.text("detail", problem));
  }

  private static void write(Json json, String field, List<SizedEntry> entries) throws IOException {
    json.rows(
        field,
        entries,
        entry -> {
          json.path("path", entry.path());
          json.number("bytes", entry.bytes());
          json.number("entries", entry.entries());
        });
  }

  public void print(Console console) {
    // A node has hundreds of nearly empty tmpfs mounts, for tokens and secrets.
    List<ScanReport.Filesystem> filesystems = new ArrayList<>();
    for (ScanReport.Filesystem each : scan.filesystems()) {
      if (complete
          || filesystems.isEmpty()
          || !each.type().equals("tmpfs")
          || each.disk().usedBytes() >= NEARLY_EMPTY) {
        filesystems.add(each);
      }
    }
    section(console, "Filesystems", filesystems, ScanView::describe);
    section(
        console,
        "Not entered",
        scan.skipped(),
        mount -> Console.padLeft(mount.type(), AMOUNT) + "  " + mount.target());
    section(
        console,
        "Agents",
        scan.agents(),
        agent ->
            Console.padLeft(agent.layout(), AMOUNT) + "  " + agent.path() + ": " + outlook(agent));
    section(console, "Largest directories", scan.directories(), ScanView::describe);
    section(console, "Largest files", scan.files(), ScanView::describe);
    section(
        console,
        "Deleted, but still open; restart the process to free them",
        scan.deleted(),
        file -> amount(file.bytes()) + file.path() + ", by " + file.holder());
    section(console, "Hidden beneath mounts", scan.hidden(), ScanView::describe);
    if (!scan.unseen().isEmpty()) {
      console.heading("Not visible from here; scan as root on the host");
      scan.unseen().forEach(what -> console.hanging("  ", 4, what));
      console.out().println();
    }
    console.heading("Next");
    for (Step step : steps()) {
      console.println("  " + console.paint(Console.Color.FAINT, "# " + step.purpose()));
      console.println("  " + step.command());
    }
  }

  private <T> void section(Console console, String title, List<T> rows, Function<T, String> text) {
    if (rows.isEmpty()) {
      return;
    }
    boolean isCut = !complete && rows.size() > SHOWN;
    console.heading(title + (isCut ? " (--verbose lists more)" : ""));
    for (T row : isCut ? rows.subList(0, SHOWN) : rows) {
      String line = text.apply(row);
      int lead = Math.max(AMOUNT + 2, line.indexOf("  ", AMOUNT) + 2);
      String rest = line.substring(lead);
      console.hanging(
          line.substring(0, lead), lead, complete ? rest : Prefix.fitWords(rest, console, lead));
    }
    console.out().println();
  }

  private static String describe(ScanReport.Filesystem filesystem) {
    RootReport.Disk disk = filesystem.disk();
    Double blocks = disk.blocks();
    Double inodes = disk.inodes();
    return Console.padLeft(blocks == null ? "?" : Shares.format(blocks), AMOUNT)
        + "  "
        + filesystem.path()
        + " ("
        + filesystem.type()
        + (blocks == null
            ? ""
            : ", " + Sizes.format(disk.usedBytes()) + " of " + Sizes.format(disk.totalBytes()))
        + (inodes == null || inodes <= requireNonNullElse(blocks, 0.0)
            ? ""
            : ", " + Shares.format(inodes) + " of its inodes")
        + ")";
  }

  private static String describe(SizedEntry entry) {
    return amount(entry.bytes()) + entry.path();
  }

  private static String amount(@Nullable Long bytes) {
    return Console.padLeft(bytes == null ? "?" : Sizes.format(bytes), AMOUNT) + "  ";
  }

  private static String outlook(ScanReport.Agent agent) {
    Root root = agent.root();
    SpaceReport space = agent.space();
    if (root == null) {
      return agent.otherRoot() == null
          ? "never swept; use its own prune command"
          : "left to the configuration of the root " + agent.otherRoot();
    }
    if (space == null) {
      return root.layout() == Root.Layout.KUBELET && !agent.isConfigured()
          ? "a sweep needs the list of the node's pods"
          : "what a sweep would free is unknown";
    }
    long bytes = space.reclaimableBytes();
    return (agent.isConfigured()
            ? "its configured sweep"
            : "a sweep with --older-than " + age(root))
        + " would free "
        + (bytes == 0 ? "nothing" : Sizes.format(bytes))
        + whatStays(space);
  }

  private static String whatStays(SpaceReport space) {
    Map<Reason, Long> kept = new EnumMap<>(Reason.class);
    for (SpaceReport.Sandbox row : space.sandboxes()) {
      Reason reason = row.verdict().reason();
      if (reason != null) {
        kept.merge(reason, requireNonNullElse(row.bytes(), 0L), Long::sum);
      }
    }
    return kept.isEmpty()
        ? ""
        : kept.entrySet().stream()
            .map(each -> Sizes.format(each.getValue()) + " (" + each.getKey() + ")")
            .collect(Collectors.joining(", ", ", and keep ", ""));
  }

  private static String age(Root proposal) {
    return Durations.format(requireNonNull(proposal.olderThan()));
  }

  private List<Step> steps() {
    List<Step> steps = new ArrayList<>();
    for (ScanReport.Agent agent : scan.agents()) {
      Root root = agent.root();
      long bytes = requireNonNullElse(agent.reclaimableBytes(), 0L);
      if (root != null && bytes > 0) {
        steps.add(
            new Step(
                agent.isDry()
                    ? "See what would free " + Sizes.format(bytes) + " without dry-run."
                    : "Free " + Sizes.format(bytes) + ". The sweep shows its plan, and asks first.",
                "sandbox-gc sweep "
                    + ShellWords.of(root.path())
                    + (agent.isConfigured()
                        ? ""
                        : " --layout " + root.layout() + " --older-than " + age(root))));
      }
    }
    for (SizedEntry directory : scan.mayHoldJobs().stream().limit(1).toList()) {
      steps.add(
          new Step(
              "If its "
                  + directory.subdirectories()
                  + " directories are jobs, see what a sweep would free.",
              "sandbox-gc du " + ShellWords.of(directory.path()) + " --older-than 7d"));
    }
    for (ScanReport.Filesystem fullest : scan.filesystems().stream().limit(1).toList()) {
      steps.add(
          new Step(
              "Browse the fullest filesystem, and mark what to delete.",
              "sandbox-gc du -i " + ShellWords.of(fullest.path())));
    }
    List<String> unconfigured =
        scan.agents().stream()
            .filter(agent -> agent.root() != null && !agent.isConfigured())
            .map(agent -> ShellWords.of(agent.path()))
            .toList();
    if (!unconfigured.isEmpty()) {
      String command = "sandbox-gc scan --print-config " + String.join(" ", unconfigured);
      steps.add(new Step("Print a first configuration, which deletes nothing.", command));
    }
    return steps.stream().map(step -> new Step(step.purpose(), step.command() + sources)).toList();
  }

  /** Returns a configuration in a dry run, for the agents that the present one lacks. */
  public String configuration() {
    StringBuilder toml =
        new StringBuilder(
            """
            # Written by "sandbox-gc scan". Read what "sandbox-gc sweep" would remove, and
            # then delete the next line.
            dry-run = true
            """);
    for (ScanReport.Agent agent : scan.agents()) {
      Root root = agent.root();
      if (root == null || agent.isConfigured() || !agent.path().isUtf8()) {
        toml.append("\n# ")
            .append(agent.layout() + " at " + agent.path())
            .append(
                root == null
                    ? agent.otherRoot() == null
                        ? " is never swept.\n"
                        : " is left to the root " + agent.otherRoot() + ".\n"
                    : agent.isConfigured()
                        ? " is configured already.\n"
                        : " needs a link with a UTF-8 name.\n");
        continue;
      }
      String liveCommand = root.liveCommand();
      toml.append("\n[[root]]\npath = " + forToml(root.path().text()))
          .append("\nlayout = \"" + root.layout())
          .append("\"\nolder-than = \"" + age(root))
          .append("\"\n")
          .append(liveCommand == null ? "" : "live-command = '''\n" + liveCommand + "'''\n");
    }
    if (scan.agents().isEmpty()) {
      toml.append(
          """

          # No agent was found. For a directory with one sandbox for each job:
          #[[root]]
          #path = "/scratch"
          #older-than = "7d"
          """);
    }
    return toml.toString();
  }

  private static String forToml(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    text.codePoints()
        .forEach(
            each ->
                quoted.append(
                    each < ' ' || each > '~' || each == '"' || each == '\\'
                        ? String.format(Locale.ROOT, "\\U%08X", each)
                        : Character.toString(each)));
    return quoted.append('"').toString();
  }
}
