package sandboxgc.cli.internal.lambdas;

import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Gives each lambda in a jar a class of its own. The JVM would link some 500 of them at every
 * start, even with a class-data archive. Only an installation's jars are changed, not the library.
 */
public final class PlainLambdas {
  private PlainLambdas() {}

  /** Takes the directory for the changed copies, and then the jars. */
  public static void main(String[] arguments) throws IOException {
    Path directory = Files.createDirectories(Path.of(arguments[0]));
    for (String name : List.of(arguments).subList(1, arguments.length)) {
      Path jar = Path.of(name);
      Path copy = Files.copy(jar, directory.resolve(jar.getFileName()), REPLACE_EXISTING);
      try (FileSystem zip = FileSystems.newFileSystem(copy)) {
        rewrite(zip.getPath("/"));
      }
    }
  }

  /** Takes the top of a tree of class files. */
  static void rewrite(Path top) throws IOException {
    Map<String, ClassNode> classes = new TreeMap<>();
    try (Stream<Path> files = Files.walk(top)) {
      for (Path file : files.filter(any -> any.toString().endsWith(".class")).toList()) {
        ClassNode type = new ClassNode();
        new ClassReader(Files.readAllBytes(file)).accept(type, 0);
        classes.put(type.name, type);
      }
    }
    List<ClassNode> all = new ArrayList<>(classes.values());
    for (ClassNode type : classes.values()) {
      ClassNode host =
          requireNonNull(classes.get(requireNonNullElse(type.nestHostClass, type.name)));
      all.addAll(replaceLambdas(type, host));
    }
    for (ClassNode type : all) {
      ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
      type.accept(writer);
      Files.write(top.resolve(type.name + ".class"), writer.toByteArray());
    }
  }

  /** Returns the new classes. They join the host's nest, since a lambda's body is private. */
  private static List<ClassNode> replaceLambdas(ClassNode type, ClassNode host) {
    List<ClassNode> made = new ArrayList<>();
    for (MethodNode method : type.methods) {
      for (AbstractInsnNode instruction : method.instructions.toArray()) {
        if (instruction instanceof InvokeDynamicInsnNode site
            && site.bsm.getName().equals("metafactory")) {
          LambdaClass lambda = new LambdaClass(type.name + "$$Lambda" + made.size(), site);
          made.add(lambda.build(host));
          host.visitNestMember(lambda.name());
          method.instructions.set(site, lambda.creation());
        }
      }
    }
    return made;
  }
}
