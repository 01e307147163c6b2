package io.ringcast.conformance.crossing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.ringcast.conformance.WithBroker;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** Just enough of STOMP 1.2 to send and read single frames, with nothing hidden from a test. */
final class StompClient implements AutoCloseable {
  record Frame(Map<String, String> headers, byte[] body) {}

  private final Socket socket;
  private final InputStream input;

  StompClient(int port) throws IOException {
    socket = new Socket("127.0.0.1", port);
    socket.setSoTimeout((int) WithBroker.PATIENCE_MS);
    socket.setTcpNoDelay(true);
    input = new BufferedInputStream(socket.getInputStream());
    write("CONNECT", Map.of("accept-version", "1.2", "host", "localhost"), new byte[0]);
    read("CONNECTED");
  }

  void write(String command, Map<String, String> headers, byte[] body) throws IOException {
    StringBuilder head = new StringBuilder(command).append('\n');
    headers.forEach((name, value) -> head.append(escape(name) + ":" + escape(value) + "\n"));
    head.append("content-length:" + body.length + "\n\n");
    ByteArrayOutputStream frame = new ByteArrayOutputStream();
    frame.write(head.toString().getBytes(UTF_8));
    frame.write(body);
    frame.write(0);
    frame.writeTo(socket.getOutputStream());
  }

  Frame read(String expected) throws IOException {
    String command = line();
    while (command.isEmpty()) {
      command = line();
    }
    Map<String, String> headers = new HashMap<>();
    for (String line = line(); !line.isEmpty(); line = line()) {
      String[] pair = line.split(":", 2);
      headers.putIfAbsent(unescape(pair[0]), unescape(pair[1]));
    }
    assertEquals(expected, command, headers.toString());
    byte[] body = input.readNBytes(Integer.parseInt(headers.getOrDefault("content-length", "0")));
    assertEquals(0, input.read(), "the frame's end");
    return new Frame(headers, body);
  }

  private String line() throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    for (int next = input.read(); next != '\n'; next = input.read()) {
      if (next < 0) {
        throw new EOFException("the broker closed the connection");
      }
      line.write(next);
    }
    return line.toString(UTF_8);
  }

  private static String escape(String text) {
    return text.replace("\\", "\\\\").replace(":", "\\c").replace("\n", "\\n").replace("\r", "\\r");
  }

  private static String unescape(String text) {
    Map<String, String> plain = Map.of("\\", "\\\\", "c", ":", "n", "\n", "r", "\r");
    return Pattern.compile("\\\\(.)")
        .matcher(text)
        .replaceAll(escape -> plain.get(escape.group(1)));
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
