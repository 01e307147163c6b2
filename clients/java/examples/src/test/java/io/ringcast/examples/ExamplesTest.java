package io.ringcast.examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.ringcast.examples.plain.Orders;
import io.ringcast.examples.spring.OrderDesk;
import io.ringcast.jms.testing.Broker;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Runs each example in a JVM of its own, which must print what the docs show and then exit. */
class ExamplesTest {
  @AutoClose private final Broker broker = Broker.start();

  @Test
  void thePlainExamplePrintsBothFills() throws Exception {
    assertEquals(
        List.of("fills.EURUSD: filled buy 100", "fills.USDJPY: filled sell 250"),
        run(Orders.class, broker.url()));
  }

  @Test
  void theSpringBootExamplePrintsItsFillAndNoWarning() throws Exception {
    assertEquals(
        List.of("filled buy 100 EURUSD"), run(OrderDesk.class, "--ringcast.url=" + broker.url()));
  }

  private List<String> run(Class<?> example, String argument) throws Exception {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String classes = System.getProperty("java.class.path");
    Path output = broker.folder().resolve("example.out");
    Process process =
        new ProcessBuilder(
                java, "-XX:TieredStopAtLevel=1", "-cp", classes, example.getName(), argument)
            .redirectOutput(output.toFile())
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    try {
      assertEquals(0, process.waitFor(), Files.readString(output));
      return Files.readAllLines(output);
    } finally {
      process.destroyForcibly();
    }
  }
}
