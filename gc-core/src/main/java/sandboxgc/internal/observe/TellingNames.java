package sandboxgc.internal.observe;

import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.layout.AgentDirectories;

/** The names that call for a search of a tree: of markers, and of what agents make. */
final class TellingNames implements Directory.NameTest {
  static final TellingNames ALL = new TellingNames();

  /** By first byte, a bit for each length that such a name can have. Most names end here. */
  private final long[] lengths = new long[256];

  private TellingNames() {
    for (BytePath name : AgentDirectories.TELLING_NAMES) {
      lengths[name.bytes()[0] & 0xff] |= 1L << name.length();
    }
    for (char first : MarkerSpellings.FIRST_CHARACTERS.toCharArray()) {
      lengths[first] |= -1L >>> (Long.SIZE - 1 - MarkerSpellings.LONGEST);
    }
  }

  @Override
  public boolean accepts(byte[] bytes, int from, int to, boolean mayBeDirectory) {
    if ((lengths[bytes[from] & 0xff] & 1L << (to - from)) != 0) {
      BytePath name = BytePath.of(bytes, from, to);
      if (MarkerSpellings.kindOf(name) != null || AgentDirectories.isTelling(name)) {
        return true;
      }
    }
    return mayBeDirectory && AgentDirectories.mayBeAnEntry(bytes, from, to);
  }
}
