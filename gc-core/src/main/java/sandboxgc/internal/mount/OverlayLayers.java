package sandboxgc.internal.mount;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** Finds the directories in the options of an overlay mount. */
final class OverlayLayers {
  /** Bubblewrap, and so Flatpak, mounts from a root of its own, with the machine's at this path. */
  private static final BytePath OLD_ROOT = BytePath.of("/oldroot");

  private OverlayLayers() {}

  static List<BytePath> of(String superOptions) {
    return asWritten(superOptions).stream()
        .map(
            layer ->
                layer.startsWith(OLD_ROOT)
                    ? BytePath.ROOT.resolve(layer.relativeTo(OLD_ROOT))
                    : layer)
        .toList();
  }

  static List<BytePath> asWritten(String superOptions) {
    List<BytePath> layers = new ArrayList<>();
    for (String option : superOptions.split(",", -1)) {
      int equals = option.indexOf('=');
      byte[] value = MountInfo.unescape(option.substring(equals + 1)).bytes();
      switch (option.substring(0, Math.max(0, equals))) {
        case "lowerdir" -> split(value, true, layers);
        case "upperdir", "workdir" -> split(value, false, layers);
        case "lowerdir+", "datadir+" ->
            layers.addAll(value.length == 0 ? List.of() : List.of(BytePath.of(value)));
        default -> {}
      }
    }
    return layers;
  }

  static @Nullable BytePath single(String name, String superOptions) {
    for (String option : superOptions.split(",", -1)) {
      if (option.startsWith(name + "=")) {
        return of(option).stream().findFirst().orElse(null);
      }
    }
    return null;
  }

  /** Overlayfs has its own escapes beneath those of mountinfo: a backslash quotes the next byte. */
  private static void split(byte[] value, boolean atColons, List<BytePath> layers) {
    ByteArrayOutputStream layer = new ByteArrayOutputStream();
    boolean quoted = false;
    for (byte next : value) {
      if (!quoted && next == ':' && atColons) {
        finish(layer, layers);
      } else if (quoted || next != '\\') {
        layer.write(next);
      }
      quoted = !quoted && next == '\\';
    }
    finish(layer, layers);
  }

  private static void finish(ByteArrayOutputStream layer, List<BytePath> layers) {
    if (layer.size() > 0) {
      layers.add(BytePath.of(layer.toByteArray()));
    }
    layer.reset();
  }
}
