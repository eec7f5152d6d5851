package sandboxgc.internal.service;

import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.roots.RootRecords;

/**
 * Records the configuration's roots in the state directory, where the library finds them. Once that
 * has worked, it does nothing more. Thread-safe.
 */
final class ConfigRecorder {
  private final Node node;
  private final ServiceSettings settings;
  private volatile boolean recorded;

  ConfigRecorder(Node node, ServiceSettings settings) {
    this.node = node;
    this.settings = settings;
  }

  void record() {
    RootRecords.OfConfig configured = settings.configured();
    BytePath state = node.ledgers().directory();
    if (configured == null || state == null || recorded) {
      return;
    }
    recorded =
        node.watchdog()
            .workers(settings.options())
            .call(
                heartbeat -> {
                  heartbeat.inside("write to", state);
                  RootRecords.in(state, node.watchdog().host()).write(configured, heartbeat);
                  return true;
                })
            .orElse(
                failure -> {
                  if (configured.config() != null && failure.reason() != Reason.INTERRUPTED) {
                    warn(failure);
                  }
                  return false;
                });
  }

  private void warn(Verdict failure) {
    String message = failure.detail() + "; embedded schedulers do not learn of this configuration";
    node.watchdog().warnings().warn("roots", message);
  }

  void recordUnlessDry() {
    if (!settings.options().dryRun()) {
      record();
    }
  }

  /** A command that sees no configuration file may have dropped the record. */
  void recordAgainUnlessDry() {
    recorded = false;
    recordUnlessDry();
  }
}
