package sandboxgc.internal.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyBoolean;
import static org.mockito.ArgumentMatchers.anyInt;
import static org.mockito.ArgumentMatchers.argThat;
import static org.mockito.ArgumentMatchers.eq;
import static org.mockito.Mockito.inOrder;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.never;
import static org.mockito.Mockito.timeout;
import static org.mockito.Mockito.verify;
import static org.mockito.Mockito.verifyNoInteractions;
import static org.mockito.Mockito.when;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.mockito.InOrder;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.Processes;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.mount.Tables;
import sandboxgc.internal.watchdog.Watchdog;

/** Faults at the host's interfaces, around the tree /srv/w/a with one mount in it. */
@Timeout(60)
class RemovalFaultTest {
  private static final BytePath TREE = BytePath.of("/srv/w/a");

  private final Host host = mock();
  private final HostFiles files = mock();
  private final Mounts mounts = mock();
  private final Processes processes = mock();
  private final Directory parent = mock();
  private final Directory top = mock();
  private final Options.Builder options = Options.builder();

  @BeforeEach
  void makeAHealthyHost() throws Exception {
    FileStatus status =
        new FileStatus(1, 2, 040755, 2, 0, 0, 0, Instant.EPOCH, Instant.EPOCH, Instant.EPOCH, null);
    when(host.files()).thenReturn(files);
    when(host.mounts()).thenReturn(mounts);
    when(host.processes()).thenReturn(processes);
    when(host.mayUnmount()).thenReturn(true);
    when(host.overridesPermissions()).thenReturn(true);
    when(host.mountTable()).thenReturn(Tables.of("2 1 2 / /srv/w/a/data - ext4"));
    when(processes.snapshot(any(), any(), any()))
        .thenReturn(
            new ProcessSnapshot(List.of(), List.of(), List.of(), List.of(), Map.of(), List.of()));
    when(files.read(any(), anyInt())).thenThrow(error(Errno.ENOENT));
    Directory above = mock();
    when(files.open(any())).thenReturn(above);
    when(files.open(TREE.parent())).thenReturn(parent);
    when(parent.path()).thenReturn(TREE.parent());
    when(parent.status())
        .thenReturn(
            new FileStatus(
                1, 1, 040755, 2, 0, 0, 0, Instant.EPOCH, Instant.EPOCH, Instant.EPOCH, null));
    when(parent.mountId()).thenReturn(1);
    when(parent.child(TREE.name())).thenReturn(top);
    when(parent.fileStatus(
            argThat(name -> TREE.name().equals(name) || (name != null && Trash.isTrash(name)))))
        .thenReturn(status);
    when(top.status()).thenReturn(status);
    when(top.path()).thenReturn(TREE);
    when(top.tryLock()).thenReturn(true);
    when(mounts.unmount(any(), anyBoolean(), any())).thenReturn(true);
  }

  private static SystemException error(Errno errno) {
    return new SystemException("do", "it", errno);
  }

  private Result collect() {
    LedgerStore noLedger = mock();
    when(host.processView()).thenReturn(ProcessView.WHOLE);
    return new Service(
            new Watchdog(host), noLedger, ServiceSettings.defaults(), ServiceListener.NONE)
        .collect(List.of(TREE), options.build())
        .results()
        .get(0);
  }

  private void failsWithoutDeleting(Reason reason) throws Exception {
    assertThat(collect())
        .extracting(Result::outcome, Result::reason)
        .containsExactly(Outcome.FAILED, reason);
    verify(parent, never()).rename(any(), any());
    verify(parent, never()).remove(any(), any(), any(), any());
  }

  @Test
  void theOrderIsLockLookUnmountRenameDelete() throws Exception {
    assertThat(collect().outcome()).isEqualTo(Outcome.REMOVED);
    InOrder order = inOrder(top, processes, mounts, parent);
    order.verify(top).tryLock();
    order.verify(processes).snapshot(any(), any(), any());
    order.verify(mounts).unmount(any(), eq(false), any());
    order.verify(parent).rename(eq(TREE.name()), argThat(Trash::isTrash));
    order.verify(parent).remove(argThat(Trash::isTrash), eq(top), any(), any());
    order.verify(top).close();
  }

  @ParameterizedTest
  @CsvSource({"EBUSY, BUSY", "EPERM, PERMISSION", "EIO, IO"})
  void aMountThatStaysStopsTheDeletionAndIsNotDetached(Errno errno, Reason reason)
      throws Exception {
    when(mounts.unmount(any(), anyBoolean(), any())).thenThrow(error(errno));
    failsWithoutDeleting(reason);
    verify(mounts, never()).unmount(any(), eq(true), any());
  }

  @Test
  void aMountThatANewTableConfirmsGoneIsASuccess() throws Exception {
    when(mounts.unmount(any(), anyBoolean(), any()))
        .thenAnswer(
            call -> {
              when(host.mountTable()).thenReturn(Tables.of());
              return false;
            });
    Result result = collect();
    assertThat(result.outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(result.unmounts())
        .extracting(Unmount::status)
        .containsExactly(Unmount.Status.ALREADY_GONE);
  }

  @Test
  void aMountThatIsListedAndCannotBeFoundIsNot() throws Exception {
    when(mounts.unmount(any(), anyBoolean(), any())).thenReturn(false);
    failsWithoutDeleting(Reason.MOUNT_APPEARED);
  }

  @Test
  void aTableThatDisagreesWithTheOpenDirectoryIsNotTrusted() throws Exception {
    when(parent.mountId()).thenReturn(9);
    failsWithoutDeleting(Reason.MOUNT_APPEARED);
    verifyNoInteractions(mounts);
  }

  @Test
  void aFailedLookAtTheProcessesIsNotTakenForNoProcesses() throws Exception {
    when(processes.snapshot(any(), any(), any())).thenThrow(error(Errno.EMFILE));
    failsWithoutDeleting(Reason.IO);
    verifyNoInteractions(mounts);
  }

  @Test
  void anUnmountThatReturnsAfterTheTimeoutLeadsToNoDeletion() throws Exception {
    Semaphore hang = new Semaphore(0);
    when(mounts.unmount(any(), anyBoolean(), any()))
        .thenAnswer(
            call -> {
              hang.acquire();
              return true;
            });
    options.timeout(Duration.ofSeconds(1));
    assertThat(collect().reason()).isEqualTo(Reason.TIMEOUT);
    hang.release();
    verify(top, timeout(30_000)).close();
    verify(parent, never()).rename(any(), any());
  }

  @Test
  void aStrangerThatTookTheNameJustBeforeTheRenameGetsItBack() throws Exception {
    when(parent.fileStatus(argThat(Trash::isTrash)))
        .thenReturn(
            new FileStatus(
                1, 3, 040755, 2, 0, 0, 0, Instant.EPOCH, Instant.EPOCH, Instant.EPOCH, null));
    assertThat(collect().outcome()).isEqualTo(Outcome.FAILED);
    verify(parent).rename(argThat(Trash::isTrash), eq(TREE.name()));
    verify(parent, never()).remove(any(), any(), any(), any());
  }

  @Test
  void anUnreadableTableRefusesTheRun() {
    when(host.mountTable()).thenThrow(new RefusedException("malformed"));
    assertThatThrownBy(this::collect).isInstanceOf(RefusedException.class);
    verifyNoInteractions(mounts, parent);
  }

  @Test
  void aTreeThatAnotherCollectorTakesWhileItIsJudgedIsAbsent() throws Exception {
    when(parent.child(TREE.name())).thenReturn(top).thenThrow(error(Errno.ENOENT));
    when(parent.fileStatus(any())).thenReturn(null);
    when(top.tryLock()).thenThrow(error(Errno.ENOENT));

    assertThat(collect().outcome()).isEqualTo(Outcome.ABSENT);
  }

  /** Has the unmount change something, and last so long that the next look is a new one. */
  private void duringTheUnmount(Executable change) throws Exception {
    long start = System.nanoTime();
    when(mounts.unmount(any(), anyBoolean(), any()))
        .thenAnswer(
            call -> {
              change.execute();
              call.<Heartbeat>getArgument(2)
                  .sleep(Math.min(2_100_000_000L, 300_000_000 + 25 * (System.nanoTime() - start)));
              return true;
            })
        .thenThrow(error(Errno.EPERM));
  }

  @Test
  void aMountThatAppearsDuringTheUnmountsStopsTheDeletion() throws Exception {
    duringTheUnmount(
        () -> when(host.mountTable()).thenReturn(Tables.of("3 1 3 / /srv/w/a/new - ext4")));
    failsWithoutDeleting(Reason.PERMISSION);
  }

  @Test
  void aFailedSecondLookIsNotTakenForNoProcesses() throws Exception {
    duringTheUnmount(
        () -> when(processes.snapshot(any(), any(), any())).thenThrow(error(Errno.EMFILE)));
    failsWithoutDeleting(Reason.IO);
  }

  @Test
  void aTreeThatIsReplacedDuringTheUnmountsStays() throws Exception {
    when(mounts.unmount(any(), anyBoolean(), any()))
        .thenAnswer(
            call -> {
              when(parent.fileStatus(TREE.name()))
                  .thenReturn(
                      new FileStatus(
                          1,
                          3,
                          040755,
                          2,
                          0,
                          0,
                          0,
                          Instant.EPOCH,
                          Instant.EPOCH,
                          Instant.EPOCH,
                          null));
              return true;
            });
    failsWithoutDeleting(Reason.BUSY);
    verify(mounts).unmount(any(), anyBoolean(), any());
  }
}
