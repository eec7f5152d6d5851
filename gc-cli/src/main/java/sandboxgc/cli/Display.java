package sandboxgc.cli;

import java.util.function.Consumer;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.internal.model.Reports;

/** Prints a command's result in the form that the flags ask for. */
record Display(Console console, boolean json, boolean quiet, boolean verbose) {
  /** Returns whether the result is text, and wanted in full. */
  boolean narrates() {
    return !json && !quiet;
  }

  /** Returns whether the result is text, and only what went wrong is wanted. */
  boolean onlyFaults() {
    return quiet && !json;
  }

  ReportTable table() {
    return new ReportTable(console, verbose);
  }

  /** Prints the JSON if it was asked for, and otherwise the text, unless quiet. */
  void show(Json.Fields fields, Consumer<Console> text) {
    if (json) {
      Json.write(console, fields);
    } else if (!quiet) {
      text.accept(console);
    }
  }

  /** When quiet, only a run that went wrong prints its table, with just the rows that say why. */
  void show(Report report, boolean success, Json.Fields fields) {
    show(fields, out -> table().print(report, row -> true));
    if (onlyFaults() && !success) {
      table().print(report, row -> Reports.isOverdue(row) || row.reason() == Reason.LIVE);
    }
  }

  void show(Report report, boolean success) {
    show(report, success, out -> ReportJson.write(out, report));
  }
}
