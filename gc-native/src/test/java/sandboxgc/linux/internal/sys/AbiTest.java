package sandboxgc.linux.internal.sys;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import sandboxgc.RefusedException;

class AbiTest {
  @ParameterizedTest
  @CsvSource({
    "Mac OS X, aarch64, Mac OS X",
    "Windows 11, amd64, Windows 11",
    "Linux, riscv64, riscv64",
    "Linux, i386, i386"
  })
  void anotherSystemOrProcessorIsRefusedByName(String system, String processor, String named) {
    assertThatThrownBy(() -> Abi.of(system, processor))
        .isInstanceOf(RefusedException.class)
        .hasMessageEndingWith(named);
  }

  @ParameterizedTest
  @CsvSource({"amd64, 200000, 400000", "aarch64, 40000, 100000"})
  void theFlagsOfOpenDifferByProcessor(String processor, String directory, String noFollow) {
    Abi abi = Abi.of("Linux", processor);
    assertThat(Integer.toOctalString(abi.directoryFlag)).isEqualTo(directory);
    assertThat(Integer.toOctalString(abi.noFollowFlag)).isEqualTo(noFollow);
  }

  /** The generic table is the one that arm64 uses. An x86-64 machine has both. */
  @ParameterizedTest
  @EnumSource
  void everyCallHasTheNumberThatTheKernelsHeadersGiveIt(Abi abi) throws IOException {
    Path header =
        Path.of(
            "/usr/include",
            abi == Abi.ARM64 ? "asm-generic/unistd.h" : "x86_64-linux-gnu/asm/unistd_64.h");
    if (!Files.exists(header)) {
      header = Path.of("/usr/x86_64-linux-gnu/include/asm/unistd_64.h");
    }

    assumeTrue(Files.exists(header), "needs the kernel's headers for " + abi);
    String defines =
        Files.readString(header)
            .replaceAll("\\h+", " ")
            .replace("__NR3264_fstatat", "__NR_newfstatat")
            .replace("__NR3264_", "__NR_");
    for (Call call : Call.values()) {
      assertThat(defines.lines())
          .as("%s", call)
          .contains(
              "#define __NR_"
                  + call.name().toLowerCase(Locale.ROOT)
                  + " "
                  + (abi == Abi.ARM64 ? call.onArm : call.onX86));
    }
  }
}
