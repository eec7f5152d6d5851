package sandboxgc.cli.internal.lambdas;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.IntToLongFunction;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PlainLambdasTest {
  /** Uses each kind of lambda, and each conversion of an argument or a result. */
  public static final class Sample implements Supplier<List<Object>> {
    private final long base = System.getProperty("java.version").isEmpty() ? 0 : 1L << 40;

    private long plus(long number) {
      return base + number;
    }

    @Override
    public List<Object> get() {
      List<Object> results = new ArrayList<>();
      double half = results.size() + 0.5;
      Consumer<Object> dropsResult = results::add;
      LongSupplier captures = () -> base + (long) (4 * half);
      IntToLongFunction widens = this::plus;
      Function<Integer, Object> unboxesAndBoxes = this::plus;
      ToLongFunction<String> widensResult = String::length;
      ToIntFunction<Character> widensChar = Math::abs;
      Function<String, StringBuilder> constructs = StringBuilder::new;
      BiFunction<List<String>, Integer, String> callsInterface = List::get;
      IntFunction<List<Integer>> callsStatic = List::of;
      ToLongFunction<List<Integer>> unboxesResult = list -> list.get(0);
      dropsResult.accept(captures.getAsLong());
      dropsResult.accept(widens.applyAsLong(-1));
      dropsResult.accept(unboxesAndBoxes.apply(3));
      dropsResult.accept(widensResult.applyAsLong("four"));
      dropsResult.accept(widensChar.applyAsInt('a'));
      dropsResult.accept(constructs.apply("text").toString());
      dropsResult.accept(callsInterface.apply(List.of("a", "b"), 1));
      dropsResult.accept(unboxesResult.applyAsLong(callsStatic.apply(7)));
      return results;
    }
  }

  @Test
  void aRewrittenClassLinksNoLambdaAndGivesTheSameResults(@TempDir Path top) throws Exception {
    Path sample = copy(Sample.class, top);
    copy(PlainLambdasTest.class, top);
    assertThat(Files.readString(sample, ISO_8859_1)).contains("LambdaMetafactory");

    PlainLambdas.rewrite(top);

    assertThat(Files.readString(sample, ISO_8859_1)).doesNotContain("LambdaMetafactory");
    try (URLClassLoader loader = new URLClassLoader(new URL[] {top.toUri().toURL()}, null)) {
      Object rewritten = loader.loadClass(Sample.class.getName()).getConstructor().newInstance();
      assertThat(((Supplier<?>) rewritten).get()).isEqualTo(new Sample().get());
    }
  }

  private static Path copy(Class<?> type, Path top) throws Exception {
    String name = type.getName().replace('.', '/') + ".class";
    Files.createDirectories(top.resolve(name).getParent());
    try (var content = type.getResourceAsStream("/" + name)) {
      return Files.write(top.resolve(name), content.readAllBytes());
    }
  }
}
