/** sandbox-gc for Linux: the one module that an agent requires. */
@SuppressWarnings("requires-automatic") // JNA has a module name, but no descriptor.
module sandboxgc.linux {
  requires transitive sandboxgc.core;
  requires static org.jspecify;
  requires com.fasterxml.jackson.core;
  requires com.sun.jna;
  requires java.sql;
  requires org.slf4j;
  requires org.xerial.sqlitejdbc;

  exports sandboxgc.linux;
}
