package sandboxgc.cli.internal.socket;

import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.startup.ProcessSettings;
import sandboxgc.internal.service.Service;
import sandboxgc.internal.service.ServiceListener;

/** What answers calls, until the next reload. */
public record Backend(
    Service service, Config config, ProcessSettings process, ServiceListener listener) {}
