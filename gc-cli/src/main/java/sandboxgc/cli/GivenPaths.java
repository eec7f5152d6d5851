package sandboxgc.cli;

import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.sys.Invocation;

/** Makes sense of the paths on a command line. */
final class GivenPaths {
  private final Watchdog watchdog;
  private final HostFiles files;

  GivenPaths(Watchdog watchdog) {
    this.watchdog = watchdog;
    files = watchdog.host().files();
  }

  /**
   * Anchors a path at the working directory, as written. The empty path stays empty, to be refused.
   */
  BytePath absolute(BytePath path) {
    if (path.isAbsolute() || path.length() == 0) {
      return path;
    }
    if (Boolean.getBoolean("sandboxgc.cwd.deleted")) {
      throw new RefusedException(path + " is relative, and the working directory has been deleted");
    }
    return new Resolver(files).absolute(BytePath.of("")).resolve(path);
  }

  /** Like {@link #absolute}, without extra slashes. It refuses the empty path. */
  BytePath fromRoot(BytePath path) {
    if (path.length() == 0) {
      throw new RefusedException("the path is empty");
    }
    return new Resolver(files).absolute(absolute(path));
  }

  /** Reads a file that the user named, where "-" is standard input. */
  byte[] read(BytePath file, int limit) {
    try {
      return file.text().equals("-")
          ? Invocation.standardInput(limit)
          : files.read(absolute(file), limit);
    } catch (SystemException unreadable) {
      throw new RefusedException(unreadable.getMessage(), unreadable);
    }
  }

  /** Resolves the parents of a path that is only looked up. */
  BytePath resolve(BytePath path, Options options) {
    Resolver resolver = new Resolver(files);
    BytePath given = fromRoot(path);
    return watchdog
        .workers(options)
        .call(
            heartbeat ->
                Resolver.endsInDots(given)
                    ? resolver.resolve(given, heartbeat)
                    : resolver.resolve(given.parent(), heartbeat).resolve(given.name()))
        .orRefuse();
  }
}
