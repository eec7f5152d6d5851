package sandboxgc.cli.internal.reference;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** Writes completion scripts. Neither starts a JVM. */
public final class Completion {
  private Completion() {}

  /** Returns the script for bash. */
  public static String bash(Page top) {
    List<Page> pages = top.all();
    return String.format(
        Locale.ROOT,
        """
        # Completion of sandbox-gc for bash. Generated from the commands.
        _sandbox_gc() {
          local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
          local command=sandbox-gc word words
          for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
            case $command-$word in
            %s) command+=-$word ;;
            esac
          done
          # Bash splits --flag=value into three words.
          [[ $current == = ]] && current=
          [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
          COMPREPLY=()
          case $previous:$command:$current in
        %s
        %s
          *) compopt -o default; return ;;
          esac
          mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
        }
        complete -F _sandbox_gc sandbox-gc
        """,
        pages.stream().skip(1).map(Page::slug).collect(joining(" | ")),
        pages.stream()
            .flatMap(page -> page.flags().stream())
            .filter(flag -> !flag.label().isEmpty())
            .flatMap(flag -> flag.names().stream().map(name -> bashValue(name, flag)))
            .distinct()
            .collect(joining("\n")),
        pages.stream().map(page -> bashCommand(page, top)).collect(joining("\n")));
  }

  private static String bashValue(String name, Argument flag) {
    return flag.takesPath()
        ? "  " + name + ":*) compopt -o default; return ;;"
        : bashWords(name + ":*", flag.choices().stream());
  }

  private static String bashCommand(Page page, Page top) {
    String flags =
        bashWords(
            "*:" + page.slug() + ":-*", flags(page, top).flatMap(flag -> flag.names().stream()));
    return page.children().isEmpty()
        ? flags
        : flags
            + "\n"
            + bashWords("*:" + page.slug() + ":*", page.children().stream().map(Page::lastWord));
  }

  private static String bashWords(String pattern, Stream<String> words) {
    return "  " + pattern + ") words=" + quote(words.collect(joining(" "))) + " ;;";
  }

  /** Returns the script for zsh, to be found through {@code fpath}. */
  public static String zsh(Page top) {
    return "#compdef sandbox-gc\n# Generated from the commands.\n\n"
        + top.all().stream().map(page -> zshFunction(page, top)).collect(joining("\n"))
        + "\n_sandbox-gc \"$@\"\n";
  }

  private static String zshFunction(Page page, Page top) {
    String flags =
        flags(page, top)
            .flatMap(flag -> flag.names().stream().map(name -> quote(zshFlag(name, flag))))
            .collect(joining(" \\\n    "));
    if (page.children().isEmpty()) {
      return String.format(
          Locale.ROOT,
          "_%s() {\n  _arguments -S \\\n    %s%s\n}\n",
          page.slug(),
          flags,
          page.operands().isEmpty() ? "" : " '*:path:_files'");
    }
    return String.format(
        Locale.ROOT,
        """
        _%1$s() {
          local context state state_descr line
          local -A opt_args
          local -a subcommands=(
            %2$s
          )
          _arguments \\
            %3$s '1: :->name' '*:: :->rest' && return
          case $state in
          name) _describe command subcommands ;;
          rest) (( $+functions[_%1$s-$words[1]] )) && _%1$s-$words[1] ;;
          esac
        }
        """,
        page.slug(),
        page.children().stream()
            .map(child -> quote(child.lastWord() + ":" + child.summary()))
            .collect(joining("\n    ")),
        flags);
  }

  /** The star lets a flag be given again, as --exclude often is. */
  private static String zshFlag(String name, Argument flag) {
    String help = "[" + flag.description().replaceAll("[]\\[\\\\]", "\\\\$0") + "]";
    if (flag.label().isEmpty()) {
      return name + help;
    }
    String values = flag.takesPath() ? "_files" : "(" + String.join(" ", flag.choices()) + ")";
    return "*" + name + "=" + help + ":" + flag.label().replace(":", "\\:") + ":" + values;
  }

  private static Stream<Argument> flags(Page page, Page top) {
    return Stream.concat(page.flags().stream(), top.flags().stream()).distinct();
  }

  private static String quote(String text) {
    return "'" + text.replace("'", "'\\''") + "'";
  }
}
