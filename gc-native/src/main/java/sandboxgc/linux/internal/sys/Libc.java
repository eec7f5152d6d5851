package sandboxgc.linux.internal.sys;

import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.nio.ByteBuffer;

/** The one C function. Going through syscall(2) makes the C library and its age irrelevant. */
final class Libc {
  static {
    Native.register(Libc.class, NativeLibrary.getProcess());
  }

  private Libc() {}

  // Variadic in C. Both supported ABIs pass variadic integers like any others.
  private static native long syscall(long number, long a, long b, long c, long d, long e);

  // JNA converts arguments one by one, so the most frequent calls have a shorter form.
  private static native long syscall(long number, long a, long b, long c);

  private static native long syscall(long number, long a);

  private static native long syscall(long number, long a, long b, long c, long d);

  /** Returns the result, or the error number negated. */
  static long call(long number, long a, long b, long c, long d, long e) {
    return orError(syscall(number, a, b, c, d, e));
  }

  static long call(long number, long a, long b, long c, long d) {
    return orError(syscall(number, a, b, c, d));
  }

  static long call(long number, long a) {
    return orError(syscall(number, a));
  }

  static long call(long number, long a, long b, long c) {
    return orError(syscall(number, a, b, c));
  }

  private static long orError(long result) {
    return result == -1 ? -Native.getLastError() : result;
  }

  static long addressOf(ByteBuffer direct) {
    return Pointer.nativeValue(Native.getDirectBufferPointer(direct));
  }
}
