package sandboxgc.cli.internal.output;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.internal.inspect.PolicyText;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.roots.ManagedRoot;

/** A configuration that has passed its check. */
public record ConfigView(List<BytePath> files, List<Root> roots) {
  public void write(Json json) throws IOException {
    json.rows("files", files, path -> json.path("path", path));
    json.texts("rules", roots.stream().map(ConfigView::rule).toList());
  }

  public void print(Console console) {
    files.forEach(path -> console.println("read " + path));
    roots.forEach(root -> console.hanging("", 0, rule(root)));
    console.println("ok: " + Words.count(roots.size(), "root", "roots"));
  }

  private static String rule(Root root) {
    Options options = requireNonNull(root.options());
    return PolicyText.rule(ManagedRoot.of(root, options)) + (options.dryRun() ? ", dry-run" : "");
  }
}
