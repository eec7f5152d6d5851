package sandboxgc.cli.internal.command;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;
import sandboxgc.BytePath;

/** The top command, with the flags that every command takes. */
@Command(
    name = "sandbox-gc",
    versionProvider = Version.class,
    header = "Frees disk space by deleting finished job sandboxes, never their volumes.",
    synopsisSubcommandLabel = "COMMAND",
    abbreviateSynopsis = true,
    sortOptions = false,
    scope = ScopeType.INHERIT,
    description =
        "A sandbox is one job's directory; a root is a directory of sandboxes. If the disk is full, start with scan.",
    footer = {"", "Examples:", "  sandbox-gc scan", "  sandbox-gc sweep /scratch --older-than 7d"})
final class CommonFlags {
  private static final int AFTER_THE_COMMANDS_OWN = 1000;

  // A switch without a default would be off again if given both before and after the command.
  @Option(
      names = "--json",
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN,
      description = "Print one JSON object.")
  boolean json;

  @Option(
      names = {"-q", "--quiet"},
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 1,
      description = "Print only warnings on success.")
  boolean quiet;

  @Option(
      names = {"-v", "--verbose"},
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 2,
      description = "Log each step, and list every row.")
  boolean verbose;

  @Option(
      names = "--config",
      paramLabel = "FILE",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 3,
      description = "The configuration (/etc/sandbox-gc/config.toml).")
  @Nullable BytePath configFile;

  @Option(
      names = "--state-dir",
      paramLabel = "DIR",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 4,
      description = "Deadlines, pins and history (/var/lib/sandbox-gc).")
  @Nullable BytePath stateDirectory;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 5,
      description = "Show this help.")
  boolean help;

  @Option(
      names = {"-V", "--version"},
      versionHelp = true,
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 6,
      description = "Show the version.")
  boolean version;
}
