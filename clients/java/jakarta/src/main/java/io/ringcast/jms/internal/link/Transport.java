package io.ringcast.jms.internal.link;

import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;

/** A connected byte stream. One thread reads at a time, one writes, and any may close it. */
interface Transport {
  /** Waits for some bytes, and returns their number, or -1 at the end. */
  int read(byte[] into, int offset, int length) throws IOException;

  /** Writes what can be written without waiting, and returns how much that was. */
  int offer(byte[] from, int offset, int length) throws IOException;

  /** Writes everything, however long that takes. */
  void write(byte[] from, int offset, int length) throws IOException;

  /** The address of this host's interface that reaches the broker. */
  InetAddress localAddress();

  InetAddress brokerAddress();

  /** Never waits, and fails a read or a write that is in progress. */
  void close();

  /** Closes those that are not null. */
  static void closeAll(Closeable... resources) {
    for (Closeable resource : resources) {
      try {
        if (resource != null) {
          resource.close();
        }
      } catch (IOException failure) {
        Failures.LOG.log(Level.DEBUG, "a socket did not close cleanly", failure);
      }
    }
  }
}
