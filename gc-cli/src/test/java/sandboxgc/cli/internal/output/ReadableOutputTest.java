package sandboxgc.cli.internal.output;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.StringWriter;
import java.io.Writer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Motive;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.model.Verdict;

class ReadableOutputTest {
  private final StringWriter screen = new StringWriter();
  private final Console terminal = new Console(screen, Writer.nullWriter(), 80, 0, false, false);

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

  private static Result doomed(String path, String detail, long bytes) {
    return new Result(
        BytePath.of(path),
        Outcome.WOULD_REMOVE,
        null,
        detail,
        List.of(),
        List.of(),
        1L,
        bytes,
        null,
        null,
        null);
  }

  @Test
  void aPathThatDoesNotFitTheLastColumnStaysWholeOnALineOfItsOwn() {
    Table table = new Table("AT", "PATH");
    table.add("x".repeat(50), "short");
    table.add("x".repeat(50), "y".repeat(60));

    table.printEndingInPaths(terminal, "");

    assertThat(screen.toString().lines().skip(1))
        .containsExactly(
            "x".repeat(50) + "  short", "x".repeat(50), " ".repeat(20) + "y".repeat(60));
  }

  @Test
  void aPlanShowsEveryTreeThatGoesWithinEightyColumnsAndTheLargestLast() {
    String uuid = "0b1c2d3e-aaaa-bbbb-cccc-ddddeeee00";
    List<Result> rows = new ArrayList<>();
    for (int i = 10; i < 40; i++) {
      String run =
          "/var/lib/mesos/slaves/"
              + uuid
              + "00-S0/frameworks/"
              + uuid
              + i
              + "-0000/executors/web/runs/"
              + uuid
              + i;
      rows.add(doomed(run, "it contains " + run + "/stdout", 1024L * (50 - i)));
    }

    new ReportTable(terminal, false, List.of()).printPlan(new Report(true, rows));

    assertThat(screen.toString().lines()).allMatch(line -> Console.width(line) <= 80);
    assertThat(screen.toString().lines().filter(line -> line.startsWith("would-remove")))
        .hasSize(30)
        .doesNotHaveDuplicates()
        .last()
        .asString()
        .endsWith("0010  40.0 KiB");
  }

  @Test
  void aPlanDoesNotCallItARemovalToSetATreeAside() {
    Result aside =
        doomed("/w/a", "it would be set aside for 1d", 0).with(Action.SET_ASIDE, Motive.AGE);
    BytePath earlier =
        BytePath.of("/w")
            .resolve(
                AsideDirectory.nameFor(
                    BytePath.of("b"),
                    AsideDirectory.newStamp(Instant.EPOCH, Duration.ZERO, BytePath.of("b"))));
    Report plan = new Report(true, List.of(aside, doomed(earlier + "/b", "", 1024)));

    new ReportTable(terminal, false, List.of()).printPlan(plan);

    assertThat(screen.toString().lines())
        .contains("would-remove     /w/b (set aside)  1.0 KiB", "would-set-aside  /w/a");
    assertThat(screen.toString()).contains("1 to remove, 1 to set aside;");
    assertThat(Confirmation.question(plan, List.of()))
        .isEqualTo("Remove 1 sandbox and free 1.0 KiB, and set 1 aside?");
    Root purged = Root.at(BytePath.of("/scratch")).unit(Root.Unit.FILE).build();
    assertThat(Confirmation.question(plan, List.of(purged))).doesNotContain("sandbox");
    assertThat(Confirmation.question(new Report(true, List.of(aside)), List.of()))
        .isEqualTo("Set 1 sandbox aside? That frees nothing yet.");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 40})
  void anErrorIsWrappedOnlyWhereStandardErrorIsATerminal(int columns) {
    String message = "word ".repeat(30).strip();

    new Console(Writer.nullWriter(), screen, 80, columns, false, false).error(message);

    assertThat(screen.toString().replaceAll("\\s+", " ")).isEqualTo("sandbox-gc: " + message + " ");
    assertThat(screen.toString().lines()).hasSize(columns == 0 ? 1 : 6);
  }

  @Test
  void aCgroupInTheHistoryLeavesEveryEventOnOneLine() {
    List<Event> events =
        Stream.of(
                "/var/lib/agent/work/sandboxes/run-41", "/sys/fs/cgroup/unified/agent/jobs/job-41")
            .map(
                path ->
                    new Event(
                        1,
                        Instant.EPOCH,
                        "deadline",
                        Verdict.of(Outcome.REMOVED, "").on(BytePath.of(path)),
                        null,
                        null,
                        null))
            .toList();

    LedgerView.printHistory(terminal, events);

    assertThat(screen.toString())
        .contains(
            "cgroups in /sys/fs/cgroup/unified/agent/jobs:\n",
            "deadline  run-41\n",
            "deadline  job-41 (cgroup)\n");
  }
}
