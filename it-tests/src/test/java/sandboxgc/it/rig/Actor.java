package sandboxgc.it.rig;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A process that holds a file in a way that a shell cannot. */
public final class Actor {
  private static final int CLONE_FS = 0x200;
  private static final int CLONE_FILES = 0x400;
  private static final int SIGUSR1 = 10;

  /** How it holds the file. Nothing else of the process points into the tree. */
  public enum Hold {
    MAPPING,
    DIRECTORY_OF_ONE_THREAD,
    DESCRIPTOR_OF_ONE_THREAD,
    DESCRIPTOR_UNDER_ZOMBIE_LEADER,
    MAPPING_UNDER_ZOMBIE_LEADER
  }

  /** The C library. */
  public interface C extends Library {
    int unshare(int flags);

    int chdir(String path);

    int open(String path, int flags);

    int close(int descriptor);

    long mmap(long address, long length, int protection, int flags, int descriptor, long offset);

    Pointer signal(int signal, Pointer handler);

    int tgkill(int process, int thread, int signal);
  }

  private Actor() {}

  /** Returns once the file is held. */
  public static Process start(Rig rig, Hold hold, Path file) throws Exception {
    Process actor =
        rig.start(
            List.of(
                System.getProperty("java.home") + "/bin/java",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                "-cp",
                System.getProperty("java.class.path"),
                Actor.class.getName(),
                hold.name(),
                file.toString()));
    Rig.until(() -> !actor.isAlive() || rig.output(actor, "out").contains("ready"));
    assertThat(actor.isAlive()).as(rig.output(actor, "err")).isTrue();
    return actor;
  }

  /** The launcher runs this on a second thread, while the leader only waits. */
  public static void main(String[] args) throws Exception {
    C c = Native.load("c", C.class);
    Hold hold = Hold.valueOf(args[0]);
    if (hold == Hold.DIRECTORY_OF_ONE_THREAD) {
      c.unshare(CLONE_FS);
      c.chdir(Path.of(args[1]).getParent().toString());
    } else {
      c.unshare(hold == Hold.DESCRIPTOR_OF_ONE_THREAD ? CLONE_FILES : 0);
      int descriptor = c.open(args[1], 0);
      if (hold == Hold.MAPPING || hold == Hold.MAPPING_UNDER_ZOMBIE_LEADER) {
        c.mmap(0, 1, 1, 1, descriptor, 0);
        c.close(descriptor);
      }
    }
    if (hold == Hold.DESCRIPTOR_UNDER_ZOMBIE_LEADER || hold == Hold.MAPPING_UNDER_ZOMBIE_LEADER) {
      int leader = (int) ProcessHandle.current().pid();
      c.signal(SIGUSR1, NativeLibrary.getProcess().getFunction("pthread_exit"));
      c.tgkill(leader, leader, SIGUSR1);
      while (!Files.readString(Path.of("/proc/self/stat")).contains(") Z ")) {
        Thread.sleep(2);
      }
    }
    System.out.println("ready");
    Thread.sleep(600_000);
  }
}
