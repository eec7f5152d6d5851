package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.UnmatchedArgumentException;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.DeferredLogback;
import sandboxgc.internal.units.Durations;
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
      code = run(new Session(host, Console.standard(host)), Arguments.exact(args));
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

  static int run(Session session, String... args) {
    Console console = session.console();
    int code;
    try (session) {
      code = execute(parser(session, args), args, console);
    } catch (ParameterException usage) {
      console.error(
          Arguments.path(String.valueOf(usage.getMessage())).toString().replace("\\\\", "\\"));
      UnmatchedArgumentException.printSuggestions(usage, console.err());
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

  private static int execute(CommandLine parser, String[] args, Console console) {
    ParseResult parsed = parser.parseArgs(args);
    if (CommandLine.printHelpIfRequested(parsed)) {
      return Exit.DONE;
    }
    List<CommandLine> chain = parsed.asCommandLineList();
    CommandLine last = chain.get(chain.size() - 1);
    if (last.getCommand() instanceof Action action) {
      parser.<Session>getCommand().begin(Flags.given(chain));
      return action.run();
    }
    last.usage(console.err());
    return Exit.REFUSED;
  }

  /** Reading a command's annotations is slow, so only the one that is named is set up. */
  static CommandLine parser(Session session, String... args) {
    CommandLine parser = new CommandLine(session);
    List<String> named =
        args.length > 0 && COMMANDS.contains(args[0]) ? List.of(args[0]) : COMMANDS;
    for (String name : named) {
      parser.addSubcommand(Flags.addTo(command(name, session)));
    }
    return parser
        .registerConverter(BytePath.class, Arguments.converter(Arguments::path))
        .registerConverter(Duration.class, Arguments.converter(Durations::parse))
        .setExpandAtFiles(false)
        .setOverwrittenOptionsAllowed(true)
        .setOut(session.console().out())
        .setErr(session.console().err());
  }

  private static Object command(String name, Session session) {
    return switch (name) {
      case "rm" -> new RmCommand(session);
      case "sweep" -> new SweepCommand(session);
      case "status" -> new StatusCommand(session);
      case "explain" -> new ExplainCommand(session);
      case "schedule" -> new ScheduleCommand(session);
      case "unschedule" -> new UnscheduleCommand(session);
      case "prune" -> new PruneCommand(session);
      case "pending" -> new PendingCommand(session);
      case "history" -> new HistoryCommand(session);
      case "daemon" -> new DaemonCommand(session);
      case "cgroup" -> CgroupCommand.withSubcommands(session);
      case "doctor" -> new DoctorCommand(session);
      case "mounts" -> new MountsCommand(session);
      case "demo" -> new DemoCommand(session);
      default -> throw new IllegalArgumentException(name);
    };
  }
}
