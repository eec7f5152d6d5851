package sandboxgc.cli.internal.output;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.StringWriter;
import java.io.Writer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.model.Verdict;

class ReadableOutputTest {
  private final StringWriter screen = new StringWriter();
  private final Console terminal = new Console(screen, Writer.nullWriter(), 80, false, false);

  @ParameterizedTest
  @ValueSource(ints = {0x7f, 0x85, 0x9b, 0x200e, 0x2028, 0x202e, 0x2066, 0xfeff, 0xe0041})
  void jsonEscapesWhatCommandsATerminalOrReordersALine(int control) throws Exception {
    String name = "é" + Character.toString(control) + "x";

    Json.write(terminal, json -> json.path("path", BytePath.of(name)));

    assertThat(screen.toString()).contains("é\\u").doesNotContain(Character.toString(control));
    try (JsonParser parser = new JsonFactory().createParser(screen.toString())) {
      while (!"path".equals(parser.currentName())) {
        parser.nextToken();
      }
      assertThat(parser.nextTextValue()).isEqualTo(name);
    }
  }

  @Test
  void aKeptTreeHasNoSizeInJsonRatherThanZero() {
    Result kept =
        Verdict.kept(Reason.YOUNG, "")
            .on(BytePath.ROOT, Options.builder().countBytes(true).build());

    Json.write(terminal, json -> ReportJson.result(json, kept));

    assertThat(screen.toString()).contains("\"bytes\":null");
  }

  @ParameterizedTest
  @ValueSource(strings = {"/kubernetes.io~projected", "x", "/日本語のディレクトリ"})
  void longCellsAreWrappedInTheirColumnsAndLoseNothing(String part) {
    String path = part.repeat(200 / part.length());
    Table table = new Table("ID", "TARGET", "TYPE");
    table.add("1", "    " + path, "tmpfs");
    table.add("2", "/short", "ext4");

    table.print(terminal, "");

    List<String> lines = screen.toString().lines().toList();
    assertThat(lines).allMatch(line -> Console.width(line) <= 80);
    assertThat(Console.width(lines.get(1).replace("tmpfs", "")))
        .isEqualTo(lines.get(0).indexOf("TYPE"));
    assertThat(screen.toString().replace("tmpfs", "").replaceAll("\\s", "")).contains(path);
  }
}
