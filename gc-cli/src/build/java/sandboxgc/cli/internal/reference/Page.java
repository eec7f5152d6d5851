package sandboxgc.cli.internal.reference;

import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.UsageMessageSpec;

/**
 * What {@code --help} says of a command. The flags that all commands take are on the top page
 * alone.
 */
public record Page(
    String name,
    String operands,
    String summary,
    String description,
    List<Argument> arguments,
    List<String> examples,
    List<Page> children) {

  /** Reads a command and all beneath it. */
  public static Page of(CommandSpec command) {
    UsageMessageSpec usage = command.usageMessage();
    List<Page> children =
        command.subcommands().values().stream().map(child -> of(child.getCommandSpec())).toList();
    List<Argument> arguments = Argument.allOf(command);
    List<String> operands =
        arguments.stream().filter(each -> !each.isFlag()).map(Argument::label).toList();
    return new Page(
        command.qualifiedName(),
        children.isEmpty() ? String.join(" ", operands) : "COMMAND",
        String.join(" ", usage.header()).replace("%%", "%"),
        String.join(" ", usage.description()).replace("%%", "%"),
        arguments,
        Stream.of(usage.footer())
            .filter(line -> !line.isBlank() && !line.matches("Examples?:"))
            .map(line -> line.replace("%%", "%").strip())
            .toList(),
        children);
  }

  /** Returns this page and all beneath it, parents first. */
  public List<Page> all() {
    return Stream.concat(Stream.of(this), children.stream().flatMap(child -> child.all().stream()))
        .toList();
  }

  /** Returns the name as one word, such as {@code sandbox-gc-cgroup-reap}. */
  public String slug() {
    return name.replace(' ', '-');
  }

  String lastWord() {
    return name.substring(name.lastIndexOf(' ') + 1);
  }

  String synopsis() {
    return (name + " [OPTIONS] " + operands).strip();
  }

  List<Argument> flags() {
    return arguments.stream().filter(Argument::isFlag).toList();
  }
}
