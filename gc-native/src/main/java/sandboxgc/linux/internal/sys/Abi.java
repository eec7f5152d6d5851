package sandboxgc.linux.internal.sys;

import sandboxgc.RefusedException;

/** What differs between the supported processors, beside the numbers in {@link Call}. */
public enum Abi {
  X86_64(0x10000, 0x20000),
  ARM64(0x4000, 0x8000);

  final int directoryFlag;
  final int noFollowFlag;

  Abi(int directoryFlag, int noFollowFlag) {
    this.directoryFlag = directoryFlag;
    this.noFollowFlag = noFollowFlag;
  }

  static Abi of(String system, String processor) {
    if (!system.equals("Linux")) {
      throw new RefusedException("sandbox-gc runs on Linux alone, and this is " + system);
    }
    return switch (processor) {
      case "amd64", "x86_64" -> X86_64;
      case "aarch64", "arm64" -> ARM64;
      default ->
          throw new RefusedException(
              "sandbox-gc supports x86-64 and arm64, and this processor is " + processor);
    };
  }

  static Abi current() {
    return of(System.getProperty("os.name", ""), System.getProperty("os.arch", ""));
  }

  /**
   * Links the native code.
   *
   * @throws RefusedException if this machine is not supported, or linking fails
   */
  public static void load() {
    current();
    try {
      Call.GETEUID.invoke(0);
    } catch (LinkageError failure) {
      throw new RefusedException(
          "cannot load JNA's native library: "
              + failure.getMessage()
              + "; it needs a writable, executable temporary directory, or an unpacked copy in jna.boot.library.path",
          failure);
    }
  }
}
