package sandboxgc.cli.internal.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.TimeUnit;
import sandboxgc.BytePath;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.sys.UnixSockets;

/** Tells systemd the daemon's state, as sd_notify(3) does. Outside a unit, it does nothing. */
record Systemd(Watchdog watchdog) {
  void ready() {
    send("READY=1");
  }

  /** {@link #ready} must follow, whether the reload works or not. */
  void reloading() {
    send("RELOADING=1\nMONOTONIC_USEC=" + TimeUnit.NANOSECONDS.toMicros(System.nanoTime()));
  }

  void stopping() {
    send("STOPPING=1");
  }

  private void send(String state) {
    BytePath address = watchdog.host().variable("NOTIFY_SOCKET");
    try {
      if (address != null && address.length() > 0) {
        UnixSockets.sendDatagram(address, state.getBytes(UTF_8));
      }
    } catch (SystemException failure) {
      watchdog.warnings().warn("systemd", "cannot notify systemd: " + failure.getMessage());
    }
  }
}
