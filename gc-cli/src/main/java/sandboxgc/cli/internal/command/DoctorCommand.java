package sandboxgc.cli.internal.command;

import java.io.IOException;
import java.util.List;
import picocli.CommandLine.Command;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.doctor.Doctor;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "doctor",
    header = "Check the kernel, privileges, configuration and state.",
    description =
        "Gives a fix for each problem. Changes nothing, and exits with 1 if a check fails.",
    footer = {"", "Example:", "  sandbox-gc doctor"})
final class DoctorCommand implements Action {
  private static final int INDENT = 19;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT, Keys.PARTIAL_VIEW);
  }

  @Override
  public int run(Session session) {
    List<Doctor.Check> checks = new Doctor(session).examine();
    List<Doctor.Check> failed =
        checks.stream().filter(check -> check.grade() == Doctor.Grade.FAIL).toList();
    session
        .display()
        .show(
            json -> json.rows("checks", checks, check -> write(json, check)),
            console -> checks.forEach(check -> print(console, check)));
    if (session.display().onlyFaults()) {
      failed.forEach(check -> print(session.console(), check));
    }
    return Exit.of(failed.isEmpty());
  }

  private static void write(Json json, Doctor.Check check) throws IOException {
    json.text("name", check.name());
    json.text("status", check.grade().word());
    json.text("detail", check.detail());
    json.text("fix", check.fix().isEmpty() ? null : check.fix());
  }

  private static void print(Console console, Doctor.Check check) {
    Console.Color color =
        switch (check.grade()) {
          case OK -> Console.Color.GREEN;
          case WARN -> Console.Color.YELLOW;
          case FAIL -> Console.Color.RED;
        };
    String lead =
        console.paint(color, Console.pad(check.grade().word(), 6))
            + Console.pad(check.name(), INDENT - 6);
    for (String line :
        (check.detail() + (check.fix().isEmpty() ? "" : "\nfix: " + check.fix())).split("\n", 0)) {
      console.hanging(lead, INDENT, line);
      lead = " ".repeat(INDENT);
    }
  }
}
