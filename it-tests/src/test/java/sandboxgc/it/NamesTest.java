package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Actor;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** Names are bytes, and what is shown of them is text. */
class NamesTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  /** Runs rm from a shell, which can pass any bytes. */
  private Run rmInShell(String arguments) throws Exception {
    return rig.finish(
        rig.start(
            List.of(
                "sh", "-c", "exec \"$0\" rm " + arguments, Installation.launcher().toString())));
  }

  @Test
  void mountPointsWithAnyBytesAreFound() throws Exception {
    rig.volume("v");
    rig.sh(
        """
    for name in 'a b' 'a\\tb' 'a\\nb' 'a\\rb' 'a\\\\b' 'a\\\\040b' '\\377\\376' '#' 'x (deleted)'; do
      point="work/my job/$(printf "$name")"
      mkdir -p "$point"; mount -n --bind volumes/v "$point"
    done
    """);
    assertThat(rm.removes("work/my job").rows("unmounts")).hasSize(9);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "C", "C.UTF-8", "en_US.ISO-8859-1"})
  void anArgumentThatIsNotUtf8NamesItsOwnTree(String locale) throws Exception {
    rig.environment.put("LC_ALL", locale);
    rig.sh(
        "mkdir work; cd work; for n in '\\351' '?' '\\357\\277\\275' '\\303\\251'; do mkdir \"$(printf \"$n\")\"; done");
    Map<String, Object> row =
        rmInShell("--json \"work/$(printf '\\351')\"").exits(0).rows("sandboxes").get(0);
    assertThat(Base64.getDecoder().decode((String) row.get("path_base64"))).endsWith('/', 0xe9);
    assertThat(row).containsEntry("outcome", "removed");
    assertThat(rig.names("work")).hasSize(3);
  }

  @Test
  void theLongestNameStillHasATrashName() throws Exception {
    String name = "work/" + "n".repeat(255);
    rig.sandbox(name + "/" + "m".repeat(255));
    rm.removes(name);
  }

  @Test
  void aPathThatLooksLikeAnOptionIsTakenAsAPath() throws Exception {
    rig.guard(rig.sandbox("a"));
    rig.file("list", "a");
    rig.sandbox("-n");
    rig.sandbox("@list");
    rm.with("--").removes("-n", "@list");
  }

  @Test
  void noControlCharacterReachesTheTerminalOrTheLog() throws Exception {
    String name = "work/a\033[2J\nforged";
    rig.bind(rig.volume("v"), name + "/\007");
    Run run = rig.gc("rm", "--verbose", name).exits(0);
    assertThat(run.out() + run.err())
        .contains("a\\x1b[2J\\x0aforged")
        .doesNotContain("\033", "\007", "\nforged");
  }

  @Test
  void aHolderIsFoundUnderAnyName() throws Exception {
    String name = "work/a\n\\012 (deleted)";
    rig.sandbox(name);
    Actor.start(rig, Actor.Hold.MAPPING, rig.path(name + "/stdout"));
    rm.keeps(name, "in-use");
  }

  @Test
  void aListWithWindowsLineEndsIsRead() throws Exception {
    rig.sandbox("work/a");
    rig.sandbox("work/b c");
    rig.file("list", "\uFEFFwork/a\r\n\r\nwork/b c\r\n");
    rm.with("--from", "list").run().exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aNulSeparatedListOnStandardInputHoldsAnyName() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    rig.sandbox("work/a\nb");
    rig.file("list", "work/a\nb\0");
    rmInShell("-0 --from - <list").exits(0);
    assertThat(rig.names("work")).containsExactly("a");
  }
}
