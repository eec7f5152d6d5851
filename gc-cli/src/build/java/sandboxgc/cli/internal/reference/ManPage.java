package sandboxgc.cli.internal.reference;

import java.util.List;
import java.util.Locale;
import sandboxgc.cli.internal.startup.Exit;

/** Writes one page of section 1, in roff. */
public final class ManPage {
  private final StringBuilder roff = new StringBuilder();

  private ManPage() {}

  /** Returns a page, where {@code top} is that of the program itself. */
  public static String of(Page page, Page top, String version) {
    ManPage man = new ManPage();
    man.request(
        "TH "
            + page.slug().toUpperCase(Locale.ROOT)
            + " 1 \"\" \""
            + top.name()
            + " "
            + version
            + "\"");
    man.request("nh").request("ad l");
    man.request("SH NAME").text(page.slug() + " - " + page.summary());
    man.request("SH SYNOPSIS").text(page.synopsis());
    man.request("SH DESCRIPTION").text(page.summary() + " " + page.description());
    if (!page.children().isEmpty()) {
      man.request("SH COMMANDS");
      page.children().forEach(child -> man.item(child.lastWord(), child.summary()));
    }
    man.request("SH OPTIONS");
    page.arguments().forEach(argument -> man.item(argument.usage(), argument.description()));
    if (!page.equals(top)) {
      top.flags().forEach(flag -> man.item(flag.usage(), flag.description()));
    }
    man.request("SH EXIT STATUS");
    Exit.MEANINGS.forEach(exit -> man.item(exit.getKey(), exit.getValue()));
    man.request("SH EXAMPLES");
    page.examples().forEach(example -> man.text(example).request("br"));
    man.request("SH SEE ALSO");
    for (Page other : page.children().isEmpty() ? List.of(top) : page.all()) {
      if (!other.equals(page)) {
        man.request("BR " + escape(other.slug()) + " (1)");
      }
    }
    return man.roff.toString();
  }

  private void item(String term, String meaning) {
    request("TP").request("B " + escape(term)).text(meaning);
  }

  private ManPage request(String line) {
    roff.append('.').append(line).append('\n');
    return this;
  }

  /** A line that starts with a dot or an apostrophe would be read as a request. */
  private ManPage text(String line) {
    roff.append(escape(line.strip()).replaceFirst("^\\.", "\\\\&.")).append('\n');
    return this;
  }

  private static String escape(String plain) {
    return plain.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq");
  }
}
