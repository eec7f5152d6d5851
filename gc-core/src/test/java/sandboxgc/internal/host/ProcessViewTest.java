package sandboxgc.internal.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;

class ProcessViewTest {
  @ParameterizedTest
  @CsvSource({"0, WHOLE", "1, WHOLE", "2, PARTIAL"})
  void aSecurityModuleHidesMoreThanInit(int hidden, ProcessView view) throws SystemException {
    HostFiles files = mock(HostFiles.class);
    for (int pid = 1; pid <= hidden; pid++) {
      BytePath link = BytePath.of("/proc/" + pid + "/ns/mnt");
      when(files.readLink(link)).thenThrow(new SystemException("look up", link, Errno.EACCES));
    }

    assertThat(ProcessView.ofRoot(files)).isEqualTo(view);
  }
}
