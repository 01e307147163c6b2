package io.ringcast.jms.internal.link;

import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Where one broker listens, as parsed from {@code tcp://HOST:PORT} or {@code ssl://HOST:PORT}. */
record ServerUrl(boolean isTls, String host, int port) {
  private static final int DEFAULT_PORT = 7222;
  private static final int DEFAULT_TLS_PORT = 7243;

  /** Parses URLs that are joined by commas. */
  static List<ServerUrl> parseAll(String urls) throws JMSException {
    if (urls == null || urls.contains("@") || urls.contains("?")) {
      // Not quoted, since it may hold a password.
      throw new JMSException("the server URL must be tcp://HOST:PORT, with no login or options");
    }
    List<ServerUrl> parsed = new ArrayList<>();
    for (String url : urls.split(",", -1)) {
      parsed.add(parse(url.strip()));
    }
    return parsed;
  }

  private static ServerUrl parse(String url) throws JMSException {
    int schemeEnd = url.indexOf("://");
    String scheme = schemeEnd < 0 ? "tcp" : url.substring(0, schemeEnd).toLowerCase(Locale.ROOT);
    boolean isTls = scheme.equals("ssl");
    if (!isTls && !scheme.equals("tcp")) {
      throw bad(url, "it must start with tcp:// or ssl://");
    }
    String place = url.substring(schemeEnd < 0 ? 0 : schemeEnd + 3).replaceAll("/+$", "");
    if (place.matches("\\d+")) {
      // As in EMS, a port alone means this host.
      place = "localhost:" + place;
    }
    int colon = place.endsWith("]") ? -1 : place.lastIndexOf(':');
    String host = (colon < 0 ? place : place.substring(0, colon)).replaceAll("^\\[|]$", "");
    if (host.isEmpty()) {
      throw bad(url, "it names no host; the form is tcp://HOST:PORT");
    } else if (colon < 0) {
      return new ServerUrl(isTls, host, isTls ? DEFAULT_TLS_PORT : DEFAULT_PORT);
    }
    String port = place.substring(colon + 1);
    if (!port.matches("\\d{1,5}") || Integer.parseInt(port) > 65_535) {
      throw bad(url, "the port is not a number up to 65535");
    }
    return new ServerUrl(isTls, host, Integer.parseInt(port));
  }

  private static JMSException bad(String url, String problem) {
    return new JMSException("bad server URL `" + url + "`: " + problem);
  }

  @Override
  public String toString() {
    return (isTls ? "ssl://" : "tcp://")
        + (host.contains(":") ? "[" + host + "]" : host)
        + ":"
        + port;
  }
}
