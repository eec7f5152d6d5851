package sandboxgc.cli.internal.socket;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeoutException;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.http.HttpStatus;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.handler.ErrorHandler;
import org.eclipse.jetty.util.Callback;
import sandboxgc.cli.internal.output.Json;

/** One request, and the ways to answer it. */
record Exchange(Request request, Response response, Callback done) {
  static final String STOPPING = "the daemon is stopping";

  /** Answers what Jetty itself refuses, such as a malformed request, in the form of any error. */
  static boolean answerHttpError(Request request, Response response, Callback done) {
    Object message = request.getAttribute(ErrorHandler.ERROR_MESSAGE);
    new Exchange(request, response, done).fail(response.getStatus(), String.valueOf(message));
    return true;
  }

  /** Sends the whole answer. It does not wait for the client to read. */
  void answer(int status, Json.Fields fields) {
    ByteBuffer body = ByteBuffer.wrap(Json.line(fields));
    if (!response.isCommitted()) {
      response.setStatus(status);
      response.getHeaders().put(HttpHeader.CONTENT_TYPE, "application/json");
    }
    response.write(true, body, done);
  }

  /** Answers with an error. In a stream that has begun, that is its last line. */
  void fail(int status, String message) {
    answer(status, json -> json.text("error", message));
  }

  /** Answers a request whose body did not arrive whole. */
  void failToRead(Throwable failure) {
    if (failure instanceof TimeoutException) {
      fail(HttpStatus.REQUEST_TIMEOUT_408, "the rest of the body did not arrive");
    } else {
      done.failed(failure);
    }
  }

  /** Refuses a call that may be tried again. */
  void failAsBusy(String message) {
    response.getHeaders().put(HttpHeader.RETRY_AFTER, 1);
    fail(HttpStatus.SERVICE_UNAVAILABLE_503, message);
  }

  /** Sends a part of a stream, and the headers if it is the first. It waits for the client. */
  void stream(byte[] lines) throws IOException {
    if (!response.isCommitted()) {
      response.getHeaders().put(HttpHeader.CONTENT_TYPE, "application/x-ndjson");
    }
    Content.Sink.write(response, false, ByteBuffer.wrap(lines));
  }
}
