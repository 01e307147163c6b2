package io.ringcast.jms.internal.multicast;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The network namespace of the tests that send multicast, and its firewall. */
final class Namespace {
  private static final String TABLE = "ip ringcast_java";

  private Namespace() {}

  /** Skips the tests outside a namespace, and fails them in one that has more than loopback. */
  static void require() throws IOException {
    assumeTrue(
        "1".equals(System.getenv("RINGCAST_IN_NAMESPACE")),
        "multicast is sent only in a network namespace, which tools/test makes");
    assertEquals(
        List.of("lo"),
        NetworkInterface.networkInterfaces().map(NetworkInterface::getName).toList(),
        "RINGCAST_IN_NAMESPACE is set, but this looks like a host's own network");
  }

  /** Drops the arriving UDP that matches, in place of what was dropped before. */
  static void drop(String match) throws IOException, InterruptedException {
    nft(
        ("add table %1$s; add chain %1$s loss { type filter hook input priority 0; };"
                + " flush chain %1$s loss; add rule %1$s loss meta l4proto udp %2$s drop")
            .formatted(TABLE, match));
  }

  static void dropNothing() throws IOException, InterruptedException {
    nft("add table %1$s; delete table %1$s".formatted(TABLE));
  }

  private static void nft(String commands) throws IOException, InterruptedException {
    require();
    // Debian leaves it off an ordinary user's path.
    String program = Files.exists(Path.of("/usr/sbin/nft")) ? "/usr/sbin/nft" : "nft";
    Process process = new ProcessBuilder(program, commands).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes());
    assertEquals(0, process.waitFor(), output);
  }
}
