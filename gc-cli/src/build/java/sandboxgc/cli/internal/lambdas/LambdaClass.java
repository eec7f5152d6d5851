package sandboxgc.cli.internal.lambdas;

import static org.objectweb.asm.Opcodes.ACC_FINAL;
import static org.objectweb.asm.Opcodes.ACC_PRIVATE;
import static org.objectweb.asm.Opcodes.ACC_PUBLIC;
import static org.objectweb.asm.Opcodes.ACC_STATIC;
import static org.objectweb.asm.Opcodes.ACC_SYNTHETIC;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** The class that {@link java.lang.invoke.LambdaMetafactory} would make for one call site. */
record LambdaClass(String name, InvokeDynamicInsnNode site) {
  private static final Type OBJECT = Type.getType(Object.class);
  private static final String FACTORY = "create";

  /** Returns the instruction that takes the site's place. */
  MethodInsnNode creation() {
    return new MethodInsnNode(Opcodes.INVOKESTATIC, name, FACTORY, site.desc, false);
  }

  ClassNode build(ClassNode host) {
    ClassNode type = new ClassNode();
    String[] interfaces = {Type.getReturnType(site.desc).getInternalName()};
    type.visit(
        host.version, ACC_FINAL | ACC_SYNTHETIC, name, null, OBJECT.getInternalName(), interfaces);
    type.visitNestHost(host.name);
    addConstructor(type);
    addMethod(type);
    return type;
  }

  private void addConstructor(ClassNode type) {
    Type self = Type.getObjectType(name);
    Type[] captured = Type.getArgumentTypes(site.desc);
    Method constructor = new Method("<init>", Type.VOID_TYPE, captured);
    GeneratorAdapter code = new GeneratorAdapter(ACC_PRIVATE, constructor, null, null, type);
    code.loadThis();
    code.invokeConstructor(OBJECT, new Method("<init>", "()V"));
    for (int i = 0; i < captured.length; i++) {
      type.visitField(ACC_PRIVATE | ACC_FINAL, "value" + i, captured[i].toString(), null, null);
      code.loadThis();
      code.loadArg(i);
      code.putField(self, "value" + i, captured[i]);
    }
    code.returnValue();

    code = new GeneratorAdapter(ACC_STATIC, new Method(FACTORY, site.desc), null, null, type);
    code.newInstance(self);
    code.dup();
    code.loadArgs();
    code.invokeConstructor(self, constructor);
    code.returnValue();
  }

  private void addMethod(ClassNode type) {
    Type erased = (Type) site.bsmArgs[0];
    Handle body = (Handle) site.bsmArgs[1];
    Type[] actual = ((Type) site.bsmArgs[2]).getArgumentTypes();
    Type[] captured = Type.getArgumentTypes(site.desc);
    Type owner = Type.getObjectType(body.getOwner());
    List<Type> wanted = new ArrayList<>(List.of(Type.getArgumentTypes(body.getDesc())));
    Type result = Type.getReturnType(body.getDesc());

    GeneratorAdapter code =
        new GeneratorAdapter(
            ACC_PUBLIC, new Method(site.name, erased.getDescriptor()), null, null, type);
    if (body.getTag() == Opcodes.H_NEWINVOKESPECIAL) {
      code.newInstance(owner);
      code.dup();
      result = owner;
    } else if (body.getTag() != Opcodes.H_INVOKESTATIC) {
      wanted.add(0, owner);
    }
    for (int i = 0; i < captured.length; i++) {
      code.loadThis();
      code.getField(Type.getObjectType(name), "value" + i, captured[i]);
    }
    for (int i = 0; i < actual.length; i++) {
      code.loadArg(i);
      convert(code, erased.getArgumentTypes()[i], actual[i]);
      convert(code, actual[i], wanted.get(captured.length + i));
    }
    code.visitMethodInsn(
        opcodeOf(body), body.getOwner(), body.getName(), body.getDesc(), body.isInterface());
    // A method that returns nothing may leave a value on its stack.
    if (!erased.getReturnType().equals(Type.VOID_TYPE)) {
      convert(code, result, erased.getReturnType());
    }
    code.returnValue();
  }

  private static int opcodeOf(Handle body) {
    return switch (body.getTag()) {
      case Opcodes.H_INVOKESTATIC -> Opcodes.INVOKESTATIC;
      case Opcodes.H_NEWINVOKESPECIAL -> Opcodes.INVOKESPECIAL;
      default -> body.isInterface() ? Opcodes.INVOKEINTERFACE : Opcodes.INVOKEVIRTUAL;
    };
  }

  private static void convert(GeneratorAdapter code, Type from, Type to) {
    if (from.equals(to)) {
      return;
    }
    if (isPrimitive(from) && isPrimitive(to)) {
      code.cast(from, to);
    } else if (isPrimitive(from)) {
      code.valueOf(from);
    } else if (isPrimitive(to) && from.equals(Type.getType(Character.class))) {
      code.unbox(Type.CHAR_TYPE);
      code.cast(Type.CHAR_TYPE, to);
    } else if (isPrimitive(to)) {
      code.unbox(to);
    } else {
      code.checkCast(to);
    }
  }

  private static boolean isPrimitive(Type type) {
    return type.getSort() < Type.ARRAY;
  }
}
