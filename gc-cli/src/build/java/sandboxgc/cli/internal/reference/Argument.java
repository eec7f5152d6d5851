package sandboxgc.cli.internal.reference;

import static java.util.Comparator.comparingInt;

import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Model.PositionalParamSpec;
import sandboxgc.internal.layout.Layout;

/** A flag, or an operand, which has no names. A switch has no label. */
record Argument(List<String> names, String label, String description) {
  static List<Argument> allOf(CommandSpec command) {
    return Stream.concat(
            command.positionalParameters().stream()
                .filter(operand -> !operand.hidden())
                .map(Argument::of),
            command.options().stream()
                .filter(flag -> !flag.hidden() && !flag.inherited())
                .sorted(comparingInt(OptionSpec::order))
                .map(Argument::of))
        .toList();
  }

  private static Argument of(PositionalParamSpec operand) {
    String label = operand.paramLabel() + (operand.isMultiValue() ? "..." : "");
    return new Argument(
        List.of(),
        operand.arity().min() == 0 ? "[" + label + "]" : label,
        String.join(" ", operand.description()));
  }

  private static Argument of(OptionSpec flag) {
    return new Argument(
        List.of(flag.names()),
        flag.typeInfo().isBoolean() ? "" : flag.paramLabel(),
        String.join(" ", flag.description()) + (flag.required() ? " Required." : ""));
  }

  boolean isFlag() {
    return !names.isEmpty();
  }

  String usage() {
    return (String.join(", ", names) + " " + label).strip();
  }

  boolean takesPath() {
    return label.equals("FILE") || label.equals("DIR");
  }

  /** Returns the values that the flag takes, where they can be listed. */
  List<String> choices() {
    if (names.contains("--layout")) {
      return Layout.all(false).stream().map(Layout::name).toList();
    }
    return label.contains("|") ? List.of(label.split("\\|")) : List.of();
  }
}
