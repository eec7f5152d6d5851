package sandboxgc.internal.layout;

import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ReadableFile;
import sandboxgc.internal.host.SystemException;

/**
 * An allocation lives while the Nomad client's database lists it, since after a reboot the client
 * restarts it in place.
 */
final class NomadDatabase implements LivenessCheck {
  private static final BytePath BUCKET = BytePath.of("allocations");
  private static final int MOST_ATTEMPTS = 50;

  /** The allocations at one commit, or what is wrong with the file. */
  @SuppressWarnings("ArrayRecordComponent") // The record is never compared.
  private record Listing(
      FileStatus file, byte[] commit, Set<BytePath> allocations, @Nullable String damage) {
    boolean isOf(FileStatus otherFile, byte[] otherCommit) {
      return file.isSameFile(otherFile)
          && file.changed().equals(otherFile.changed())
          && Arrays.equals(commit, otherCommit);
    }
  }

  private final @Nullable BytePath stateDirectory;
  private final boolean ignored;
  private volatile @Nullable Listing last;

  NomadDatabase(@Nullable BytePath stateDirectory, boolean ignored) {
    this.stateDirectory = stateDirectory;
    this.ignored = ignored;
  }

  BytePath stateDirectory(BytePath data) {
    return stateDirectory != null ? stateDirectory : data.resolve("client");
  }

  @Override
  public @Nullable String whyLive(Host host, BytePath allocation, Position position)
      throws SystemException {
    if (ignored) {
      return null;
    }
    BytePath database = stateDirectory(position.data()).resolve("state.db");
    try (ReadableFile file = host.files().openFile(database)) {
      Listing listing = read(file);
      if (listing.damage() != null) {
        return database + " may list it, but " + listing.damage() + ADVICE;
      }
      return listing.allocations().contains(allocation.name())
          ? "the Nomad client lists it in " + database
          : null;
    } catch (SystemException failure) {
      // A missing database proves nothing, since client.state_dir moves it.
      return "the Nomad client may list it: "
          + failure.getMessage()
          + ADVICE
          + (failure.errno() == Errno.ENOENT ? "; the same goes for --nomad-state-dir" : "");
    }
  }

  /** Reads the keys again only if the file has changed. */
  private Listing read(ReadableFile file) throws SystemException {
    BoltFile bolt = new BoltFile(file);
    FileStatus status = file.status();
    byte[] commit = bolt.commit();
    Listing known = last;
    if (known != null && known.isOf(status, commit)) {
      return known;
    }
    // The agent holds the file's lock for as long as it runs, so we read without it. No page of a
    // commit is overwritten before the next commit is complete.
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      Listing listing = list(bolt, status, commit);
      commit = bolt.commit();
      if (Arrays.equals(commit, listing.commit())) {
        last = listing;
        return listing;
      }
    }
    return new Listing(status, commit, Set.of(), "it changes faster than it can be read");
  }

  private static Listing list(BoltFile bolt, FileStatus status, byte[] commit)
      throws SystemException {
    try {
      return new Listing(status, commit, bolt.keys(commit, BUCKET), null);
    } catch (BoltFile.DamagedException damage) {
      return new Listing(status, commit, Set.of(), damage.getMessage());
    }
  }
}
