package sandboxgc.cli.internal.command;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Values;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.DeferredLogback;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.cli.internal.startup.Arguments;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

/** The commands, and the way from arguments to one of them. */
public final class Commands {
  private static final List<String> COMMANDS =
      List.of(
          "scan",
          "du",
          "status",
          "explain",
          "mounts",
          "sweep",
          "rm",
          "unmount",
          "apply",
          "restore",
          "pin",
          "unpin",
          "run",
          "schedule",
          "unschedule",
          "prune",
          "pending",
          "history",
          "daemon",
          "cgroup",
          "check",
          "diff",
          "doctor",
          "demo");

  private Commands() {}

  /**
   * Returns the command that a synonym means, or null. A guess by spelling would suggest "sweep"
   * for "keep".
   */
  public static @Nullable String meantBy(String word) {
    return switch (word.toLowerCase(Locale.ROOT)) {
      case "keep", "hold", "protect", "lock", "preserve", "retain" -> "pin";
      case "unkeep", "unhold", "unprotect", "unlock", "release" -> "unpin";
      case "pins" -> "pin --list";
      case "undo", "undelete", "recover", "unrm" -> "restore";
      case "validate", "verify", "lint", "test", "configtest" -> "check";
      case "compare" -> "diff";
      case "delete", "remove", "del" -> "rm";
      case "clean", "cleanup", "gc", "collect" -> "sweep";
      case "plan", "preview" -> "sweep --dry-run";
      case "why" -> "explain";
      case "log", "logs", "audit" -> "history";
      case "ls", "list", "df" -> "status";
      default -> null;
    };
  }

  /** "help rm" is "rm --help". After "--" or a job's command, the flag would be an argument. */
  private static String[] withHelpAsFlag(String[] args) {
    if (args.length == 0 || !args[0].equals("help")) {
      return args;
    }
    Stream<String> command =
        Arrays.stream(args)
            .skip(1)
            .takeWhile(word -> !word.startsWith("-"))
            .limit(args.length > 1 && args[1].equals("run") ? 1 : 2);
    return Stream.concat(command, Stream.of("--help")).toArray(String[]::new);
  }

  /** Runs the command that the arguments name, and returns its exit code. */
  public static int execute(Function<Display, Session> sessions, Console console, String[] given) {
    String[] args = withHelpAsFlag(given);
    CommandLine parser = parser(args).setOut(console.out()).setErr(console.err());
    ParseResult parsed = parser.parseArgs(args);
    if (CommandLine.printHelpIfRequested(parsed)) {
      return Exit.DONE;
    }
    List<CommandLine> chain = parsed.asCommandLineList();
    CommandLine last = chain.get(chain.size() - 1);
    if (last.getCommand() instanceof Action action) {
      refuseRepeated(chain);
      CommonFlags common = parser.getCommand();
      if (common.verbose) {
        Logging.toConsole(console, true);
      } else {
        DeferredLogback.whenStarted(() -> Logging.toConsole(console, false));
      }
      Arguments.noteForHistory(given);
      try (Session session =
          sessions.apply(new Display(console, common.json, common.quiet, common.verbose))) {
        session.takeFlags(
            Flags.given(last, session.paths()), common.configFile, common.stateDirectory);
        return action.run(session);
      }
    }
    last.usage(console.err());
    return Exit.REFUSED;
  }

  /** For other flags the last value wins. For these, that could drop a rule that keeps trees. */
  private static void refuseRepeated(List<CommandLine> chain) {
    for (String flag : List.of("--config", "--live-command", "--before-delete", "--cgroup")) {
      int given = 0;
      for (CommandLine command : chain) {
        for (OptionSpec option : command.getParseResult().matchedOptions()) {
          given += option.longestName().equals(flag) ? 1 : 0;
        }
      }
      if (given > 1) {
        throw new RefusedException(flag + " is given more than once; give only one");
      }
    }
  }

  /** Reading a command's annotations is slow, so only the one that is named is set up. */
  public static CommandLine parser(String... args) {
    CommandLine parser = new CommandLine(new CommonFlags());
    List<String> named =
        args.length > 0 && COMMANDS.contains(args[0]) ? List.of(args[0]) : COMMANDS;
    for (String name : named) {
      parser.addSubcommand(Flags.addTo(command(name)));
    }
    if (named.contains("run")) {
      // What follows the job's command is its own, also without "--".
      requireNonNull(parser.getSubcommands().get("run")).setStopAtPositional(true);
    }
    // Set after the commands are added, which would otherwise inherit it.
    Map<String, String> exits = new LinkedHashMap<>();
    for (Map.Entry<String, String> exit : Exit.MEANINGS) {
      exits.put(exit.getKey(), exit.getValue());
    }
    parser
        .getCommandSpec()
        .usageMessage()
        .exitCodeListHeading("%nExit codes:%n")
        .exitCodeList(exits);
    return parser
        .registerConverter(BytePath.class, Arguments.converter(Arguments::path))
        .registerConverter(Duration.class, Arguments.converter(Values::duration))
        .setExpandAtFiles(false)
        .setOverwrittenOptionsAllowed(true);
  }

  private static Object command(String name) {
    return switch (name) {
      case "rm" -> new RmCommand();
      case "sweep" -> new SweepCommand();
      case "unmount" -> new UnmountCommand();
      case "apply" -> new ApplyCommand();
      case "restore" -> new RestoreCommand();
      case "pin" -> new PinCommand();
      case "unpin" -> new UnpinCommand();
      case "status" -> new StatusCommand();
      case "scan" -> new ScanCommand();
      case "du" -> new DuCommand();
      case "explain" -> new ExplainCommand();
      case "run" -> new RunCommand();
      case "schedule" -> new ScheduleCommand();
      case "unschedule" -> new UnscheduleCommand();
      case "prune" -> new PruneCommand();
      case "pending" -> new PendingCommand();
      case "history" -> new HistoryCommand();
      case "daemon" -> new DaemonCommand();
      case "cgroup" -> CgroupCommand.withSubcommands();
      case "check" -> new CheckCommand();
      case "diff" -> new DiffCommand();
      case "doctor" -> new DoctorCommand();
      case "mounts" -> new MountsCommand();
      case "demo" -> new DemoCommand();
      default -> throw new IllegalArgumentException(name);
    };
  }
}
