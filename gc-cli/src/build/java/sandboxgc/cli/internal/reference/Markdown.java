package sandboxgc.cli.internal.reference;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.startup.Exit;

/** Writes {@code docs/commands.md}. */
public final class Markdown {
  /** Brings the file up to date, from the root of a checkout. */
  public static final String REGENERATE =
      "mvn -q -DskipTests -pl gc-cli -am package && cp gc-cli/target/share/doc/sandbox-gc/commands.md docs/";

  private Markdown() {}

  /** Returns the reference of a command and all beneath it. */
  public static String of(Page top) {
    List<String> blocks = new ArrayList<>();
    blocks.add("# Commands");
    blocks.add("<!-- Generated from the commands: " + REGENERATE + " -->");
    blocks.add("This page has the same text as `--help` and the man pages.");
    blocks.addAll(body(top));
    blocks.add("Every command takes those flags, and ends with one of these codes:");
    blocks.add(table("exit", Exit.MEANINGS, exit -> row(exit.getKey(), exit.getValue())));
    for (Page page : top.all().subList(1, top.all().size())) {
      blocks.add("## " + page.name());
      blocks.addAll(body(page));
      blocks.add(code(page.examples()));
    }
    return blocks.stream().filter(block -> !block.isEmpty()).collect(joining("\n\n", "", "\n"));
  }

  private static List<String> body(Page page) {
    Set<String> policy = Keys.POLICY.stream().map(key -> "--" + key.name()).collect(toSet());
    List<Argument> own =
        page.arguments().stream()
            .filter(each -> Collections.disjoint(each.names(), policy))
            .toList();
    boolean asSweep =
        !page.lastWord().equals("sweep") && page.arguments().size() - own.size() == policy.size();
    return List.of(
        code(List.of(page.synopsis())),
        text(page.summary() + " " + page.description()).strip(),
        table(
            "command",
            page.children(),
            child -> row("[`" + child.lastWord() + "`](#" + child.slug() + ")", child.summary())),
        table(
            "argument",
            asSweep ? own : page.arguments(),
            argument -> row("`" + argument.usage() + "`", argument.description())),
        asSweep ? "It also takes the policy flags of [`sweep`](#sandbox-gc-sweep)." : "");
  }

  private static <T> String table(String heading, List<T> rows, Function<T, String> row) {
    return rows.isEmpty()
        ? ""
        : rows.stream()
            .map(row)
            .collect(joining("\n", row(heading, "meaning") + "\n|---|---|\n", ""));
  }

  private static String row(String markup, String meaning) {
    return "| " + markup.replace("|", "\\|") + " | " + text(meaning) + " |";
  }

  private static String code(List<String> lines) {
    return lines.stream().map(line -> "    " + line).collect(joining("\n"));
  }

  private static String text(String plain) {
    return plain.replaceAll("[\\\\*<|`]", "\\\\$0");
  }
}
