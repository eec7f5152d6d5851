package sandboxgc.it.release;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Describes a class as lines of the form "CLASS: FACT", each a thing that a client may rely on. */
final class ApiListing {
  /** Starts the fact that whoever implements the class must write a method. */
  static final String MUST_IMPLEMENT = "must implement ";

  private ApiListing() {}

  /** Prints the listing of a new release, given the names of the classes in its API's packages. */
  public static void main(String[] classNames) throws ClassNotFoundException {
    for (String name : classNames) {
      of(name).forEach(System.out::println);
    }
  }

  /** Returns no line for a class that is not public. */
  static List<String> of(String className) throws ClassNotFoundException {
    Class<?> type = Class.forName(className, false, ApiListing.class.getClassLoader());
    if (!Modifier.isPublic(type.getModifiers())) {
      return List.of();
    }
    List<String> facts = new ArrayList<>();
    facts.add(type.toGenericString() + (type.isSealed() ? ", sealed" : ""));
    for (Class<?> parent = type; parent != null; parent = parent.getSuperclass()) {
      if (parent != type && parent != Object.class) {
        facts.add("extends " + parent.getName());
      }
    }
    Stream.of(type.getGenericInterfaces()).forEach(each -> facts.add("is " + each.getTypeName()));
    if (type.isRecord()) {
      facts.add(
          Stream.of(type.getRecordComponents())
              .map(each -> each.getGenericType().getTypeName() + " " + each.getName())
              .collect(Collectors.joining(", ", "components (", ")")));
    }
    for (Constructor<?> constructor : type.getConstructors()) {
      facts.add("new" + signature(constructor));
    }
    for (Field field : type.getFields()) {
      facts.add(declaration(field, field.getGenericType()));
    }
    for (Method method : type.getMethods()) {
      String declaration = declaration(method, method.getGenericReturnType()) + signature(method);
      if (Modifier.isAbstract(method.getModifiers())) {
        facts.add(MUST_IMPLEMENT + declaration);
      }
      if (!method.isSynthetic() && method.getDeclaringClass().getName().startsWith("sandboxgc.")) {
        facts.add(declaration);
      }
    }
    return facts.stream()
        .map(fact -> className + ": " + fact.replaceAll("\\bjava\\.(lang|util)\\.(?=[A-Z])", ""))
        .sorted()
        .distinct()
        .toList();
  }

  private static String declaration(Member member, Type type) {
    String kind = Modifier.isStatic(member.getModifiers()) ? "static " : "";
    return kind + type.getTypeName() + " " + member.getName();
  }

  private static String signature(Executable call) {
    String parameters = names(call.getGenericParameterTypes());
    String thrown = names(call.getGenericExceptionTypes());
    return "("
        + (call.isVarArgs() ? parameters.replaceAll("\\[]$", "...") : parameters)
        + (thrown.isEmpty() ? ")" : ") throws " + thrown);
  }

  private static String names(Type[] types) {
    return Stream.of(types).map(Type::getTypeName).collect(Collectors.joining(", "));
  }
}
