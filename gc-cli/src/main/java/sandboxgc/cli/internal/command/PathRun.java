package sandboxgc.cli.internal.command;

import java.util.List;
import java.util.Stack;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import sandboxgc.BytePath;
import sandboxgc.cli.internal.startup.Arguments;

/**
 * Takes all the paths up to the next word that may be a flag. For each one, Picocli would copy the
 * remaining arguments and try to read it as a number, and a glob can give 100,000.
 */
final class PathRun implements IParameterConsumer {
  @Override
  public void consumeParameters(Stack<String> words, ArgSpec parameter, CommandSpec command) {
    List<BytePath> paths = parameter.getValue();
    do {
      paths.add(Arguments.path(words.pop()));
    } while (!words.isEmpty() && !words.peek().startsWith("-"));
  }
}
