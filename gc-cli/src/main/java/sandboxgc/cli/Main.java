package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.UnmatchedArgumentException;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.DeferredLogback;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.internal.model.Durations;
import sandboxgc.linux.internal.LinuxHost;

/** Starts {@code sandbox-gc}. */
public final class Main {
  private static final List<String> COMMANDS =
      List.of(
          "rm",
          "sweep",
          "status",
          "explain",
          "mounts",
          "schedule",
          "unschedule",
          "prune",
          "pending",
          "history",
          "daemon",
          "cgroup",
          "doctor",
          "demo");

  private Main() {}

  /** Runs one command and exits with its code. */
  public static void main(String[] args) {
    prepare();
    int code = Exit.FAILED;
    try {
      LinuxHost host = WarmUp.during(LinuxHost::create);
      code = run(host, Console.standard(host), Arguments.exact(args));
    } catch (RefusedException unsupported) {
      System.err.println("sandbox-gc: " + unsupported.getMessage());
      code = Exit.REFUSED;
    } catch (RuntimeException | Error bug) {
      System.err.println(
          "sandbox-gc: internal error: "
              + bug
              + Arrays.stream(bug.getStackTrace())
                  .limit(1)
                  .map(frame -> " in " + frame)
                  .collect(Collectors.joining()));
    }
    Interruption.exit(code);
  }

  /** Sets up what belongs to the whole process. */
  static void prepare() {
    // Picocli would otherwise load Groovy's and JDBC's classes to see whether they exist.
    System.setProperty("picocli.disable.closures", "true");
    System.setProperty("picocli.converters.excludes", "java\\.(sql|time|nio)\\..*");
    DeferredLogback.install();
    Interruption.install();
  }

  static int run(LinuxHost host, Console console, String... args) {
    int code;
    try {
      code = execute(host, console, withHelpAsFlag(args));
    } catch (ParameterException usage) {
      console.error(
          Arguments.path(String.valueOf(usage.getMessage())).toString().replace("\\\\", "\\"));
      suggest(usage, console);
      console
          .err()
          .println("Try '" + usage.getCommandLine().getCommandSpec().qualifiedName() + " --help'.");
      code = Exit.REFUSED;
    } catch (RefusedException refusal) {
      console.error(refusal.getMessage());
      code = Exit.REFUSED;
    } catch (UncheckedIOException failure) {
      console.error(String.valueOf(failure.getMessage()));
      code = Exit.FAILED;
    } catch (CancellationException stopped) {
      console.error("interrupted");
      code = Exit.FAILED;
    } catch (OutOfMemoryError full) {
      console.error("out of memory; raise the limit with SANDBOX_GC_JAVA_OPTS=-Xmx...");
      code = Exit.FAILED;
    }
    if (!console.flush()) {
      console.error("cannot write to standard output");
      return Math.max(code, Exit.FAILED);
    }
    return code;
  }

  private static void suggest(ParameterException usage, Console console) {
    if (!(usage instanceof UnmatchedArgumentException extra)) {
      return;
    }
    if (extra.getUnmatched().stream().anyMatch(word -> word.matches("-f?[rR]f?|--recursive"))) {
      console.err().println("A tree is always removed with all that is in it.");
    } else if (!extra.isUnknownOption() && extra.getCommandLine().getCommand() instanceof Action) {
      console.err().println("Put quotes around a pattern, or a value with a space.");
    } else {
      extra.printSuggestions(console.err());
    }
  }

  /** "help rm" is "rm --help". */
  private static String[] withHelpAsFlag(String[] args) {
    return args.length > 0 && args[0].equals("help")
        ? Stream.concat(Arrays.stream(args).skip(1), Stream.of("--help")).toArray(String[]::new)
        : args;
  }

  private static int execute(LinuxHost host, Console console, String[] args) {
    CommandLine parser = parser(args).setOut(console.out()).setErr(console.err());
    ParseResult parsed = parser.parseArgs(args);
    if (CommandLine.printHelpIfRequested(parsed)) {
      return Exit.DONE;
    }
    List<CommandLine> chain = parsed.asCommandLineList();
    CommandLine last = chain.get(chain.size() - 1);
    if (last.getCommand() instanceof Action action) {
      CommonFlags common = parser.getCommand();
      if (common.verbose) {
        Logging.toConsole(console, true);
      } else {
        DeferredLogback.whenStarted(() -> Logging.toConsole(console, false));
      }
      try (Session session = new Session(host, console, common, last)) {
        return action.run(session);
      }
    }
    last.usage(console.err());
    return Exit.REFUSED;
  }

  /** Reading a command's annotations is slow, so only the one that is named is set up. */
  static CommandLine parser(String... args) {
    CommandLine parser = new CommandLine(new CommonFlags());
    List<String> named =
        args.length > 0 && COMMANDS.contains(args[0]) ? List.of(args[0]) : COMMANDS;
    for (String name : named) {
      parser.addSubcommand(Flags.addTo(command(name)));
    }
    return parser
        .registerConverter(BytePath.class, Arguments.converter(Arguments::path))
        .registerConverter(Duration.class, Arguments.converter(Durations::parse))
        .setExpandAtFiles(false)
        .setOverwrittenOptionsAllowed(true);
  }

  private static Object command(String name) {
    return switch (name) {
      case "rm" -> new RmCommand();
      case "sweep" -> new SweepCommand();
      case "status" -> new StatusCommand();
      case "explain" -> new ExplainCommand();
      case "schedule" -> new ScheduleCommand();
      case "unschedule" -> new UnscheduleCommand();
      case "prune" -> new PruneCommand();
      case "pending" -> new PendingCommand();
      case "history" -> new HistoryCommand();
      case "daemon" -> new DaemonCommand();
      case "cgroup" -> CgroupCommand.withSubcommands();
      case "doctor" -> new DoctorCommand();
      case "mounts" -> new MountsCommand();
      case "demo" -> new DemoCommand();
      default -> throw new IllegalArgumentException(name);
    };
  }
}
