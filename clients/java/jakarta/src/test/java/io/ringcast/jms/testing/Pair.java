package io.ringcast.jms.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Two real brokers that share a data folder: an active one and its standby. */
public final class Pair implements AutoCloseable {
  private final Broker first;
  private final Broker second;
  private Broker active;

  /** Both have these files. */
  public Pair(Map<String, String> filesByName) {
    String firstUrl;
    String secondUrl;
    // A standby's URL must be known before it listens.
    try (var one = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        var other = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      firstUrl = "tcp://127.0.0.1:" + one.getLocalPort();
      secondUrl = "tcp://127.0.0.1:" + other.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    first = Broker.start(withPartner(filesByName, secondUrl), Path.of("data"), firstUrl);
    Path data = first.folder().resolve("data");
    second = Broker.start(withPartner(filesByName, firstUrl), data, secondUrl);
    active = first;
  }

  private static Map<String, String> withPartner(Map<String, String> filesByName, String url) {
    Map<String, String> files = new HashMap<>(filesByName);
    files.merge("ringcast.conf", "\nft_active = " + url + "\n", String::concat);
    return files;
  }

  public String urls() {
    return first.url() + "," + second.url();
  }

  public Broker active() {
    return active;
  }

  public Broker standby() {
    return active == first ? second : first;
  }

  /** Kills the active broker, and does not wait for the other to take over. */
  public void failOver() {
    active.kill();
    active = standby();
  }

  @Override
  public void close() {
    standby().kill();
    second.close();
    first.close();
  }
}
